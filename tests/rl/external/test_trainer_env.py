"""The environment that a user's own trainer gets: what it pays, and what it refuses."""

from copy import deepcopy

import numpy as np
import pytest

from guiderail.errors import GuiderailError
from guiderail.experiment import Arm, OwnTrainer, RunResult, run_arm
from guiderail.rl import Guidance
from support.given import run_in
from support.scripted import GivenPrior
from support.toys import Lottery, Signs, toy


def test_it_pays_the_log_prior_and_keeps_that_out_of_the_curve(tmp_path):
    paid = []

    def trainer(env, seed, steps):
        for copy in (env, env.spawn()) * (steps // 2):
            sign, info = copy.reset(seed=5)
            assert np.exp(info["guidance"]) == pytest.approx([0.2, 0.8])
            paid.append(
                (copy.step(len(paid) % 2)[1] - (len(paid) % 2 == sign), info["guidance_weight"])
            )
        return lambda sign: sign

    task, prior = toy(Signs), GivenPrior(lambda *_: np.array([0.2, 0.8]), 2, 0.5)
    task.knowing(scales=task.scales.model_copy(update={"value": 1.0}))  # as the unit of reward
    result = RunResult(
        task, 0, prior, *OwnTrainer(400, trainer).train(task, prior, run_in(tmp_path))
    )
    extra, weights = np.transpose(paid)
    assert extra[100::2] == pytest.approx(weights[100::2] * np.log(0.2 / 0.8) / 2, rel=0.02)
    assert extra[101::2] == pytest.approx(-extra[100::2], abs=0.03)  # so ending early gains nothing
    assert weights[[0, 200, 300]] == pytest.approx([2, 2, 1])
    assert (result.steps, result.curve["return"].mean()) == (400, pytest.approx(0.5, abs=0.1))
    assert result.test(5)["return"].tolist() == [1] * 5


def test_episodes_that_a_trainer_cuts_short_count_in_its_curve():
    def trainer(env, seed, steps):
        for _ in range(steps):
            env.reset()
            env.step(0)
        return int

    curve = run_arm(toy(Lottery), Arm(), OwnTrainer(2000, trainer)).curve
    assert curve["return"].mean() == pytest.approx(0.3, abs=0.05)


def test_a_continuous_action_costs_more_the_further_it_is_from_the_advice(tmp_path):
    task = toy("Pendulum-v1", {"a": [-1], "b": [1]})

    def rewards(prior):
        def trainer(env, *_):
            env.reset()
            paid.extend(env.step([torque])[1] for torque in (1, 0.5, -1))
            return lambda _: [0]

        paid = []
        OwnTrainer(100, trainer).train(task, prior, run_in(tmp_path))
        return np.array(paid)

    costs = rewards(Guidance()) - rewards(GivenPrior(lambda *_: np.array([0.01, 0.99]), 1))
    costs /= task.scales.value
    shortfalls = np.array([0, 0.125, 1.93])
    assert costs == pytest.approx(shortfalls - shortfalls.cumsum() / [1, 2, 3], abs=0.01)


@pytest.mark.parametrize(
    ("trainer", "message"),
    [
        (lambda *_: int, "it played no episode in the `env`"),
        (lambda env, *_: env.step(0), "no episode under way"),
        (lambda env, *_: (env.reset(), env.step(2)), r"its action 2 is not in Discrete\(2\)"),
        (lambda env, *_: deepcopy(env), "use `env.spawn"),
    ],
)
def test_a_trainer_that_goes_round_its_environment_is_stopped(trainer, message):
    with pytest.raises(GuiderailError, match=message):
        run_arm(toy(Signs), Arm(), OwnTrainer(10, trainer))
