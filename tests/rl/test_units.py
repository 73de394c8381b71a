"""No result depends on the unit of reward, or on one outlier in random play."""

from functools import partial
from itertools import count
from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace
from unittest import mock

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.wrappers import TransformReward

import guiderail
from guiderail.envs.adapters.environment import Environment
from guiderail.errors import GuiderailError
from guiderail.experiment import PPO, OwnTrainer
from guiderail.guidance.shaping import Scale
from guiderail.rl import Guidance, checkpoint, loop
from guiderail.rl.scaling.outliers import usual_range
from guiderail.rl.scaling.reward_unit import HEADROOM, RewardUnit, typical_return
from support import hall
from support.given import run_in
from support.scripted import GivenPrior, guidance_of, hall_task, scripted_arm
from support.toys import TOY_PPO, PureSigns

SIZES = {"num_envs": 2, "num_steps": 64, "epochs": 1, "minibatches": 2}
GUIDES = {
    "unguided": None,
    "prior": ("prior", {}),
    "takeover": ("takeover", {}),
    "takeover-stuck": ("takeover", {"when": "stuck"}),
    **{name: (name, {}) for name in ("subgoals", "preferences", "formula")},
    **{f"{name}-bonus": (name, {"bonus": True}) for name in ("subgoals", "preferences", "formula")},
}
PAY = SimpleNamespace(factor=1.0)  # read at every step, so that nothing is compiled again


def paid_hall():
    return TransformReward(hall.Hall(), lambda reward: (reward - 0.003) * PAY.factor)


class PaidSigns(PureSigns):
    def step(self, *args):
        observation, state, reward, *rest = super().step(*args)
        factor = jax.pure_callback(lambda: np.float32(PAY.factor), jnp.float32(0))
        return observation, state, 0.7 * reward * factor, *rest


def survey_at(task, factor, earns):
    """Its scales, from random play that is paid at that factor, or not at all."""
    PAY.factor = factor if earns else 0.0
    task.knowing(scales=hall_task(task.environment, goals=task.goals, samples=task.samples).scales)
    PAY.factor = factor
    assert bool(task.scales.value) == earns


def trained(folder, task, guidance):
    learner = PPO.usual(512, {"width": 8, "layers": 1}, **TOY_PPO | SIZES)
    policy, curve, _ = learner.train(task, guidance, run_in(folder))
    policy.save(folder / "weights")
    return (folder / "weights").read_bytes(), curve


def guided_hall(guide):
    name, keys = GUIDES[guide] or (None, {})
    task = hall_task(paid_hall, goals=hall.GOALS if name == "subgoals" else {})
    return task, guidance_of(task, scripted_arm(name, **keys)) if name else Guidance()


def assert_same_in_any_unit(run, middle):
    """`run` takes the factor, and gives what was learned and the curve."""
    learned, curve = run(1.0)
    assert curve["return"].any()
    for factor in 2.0 ** np.array([-14, middle, 14]):
        again, scaled = run(float(factor))
        assert again == learned
        scaled[scaled.filter(like="return").columns] /= factor
        assert scaled.equals(curve)


@pytest.mark.parametrize("earns", [True, False], ids=["random-play-earns", "it-does-not"])
@pytest.mark.parametrize("guide", GUIDES)
def test_a_run_is_the_same_in_any_unit_of_reward(tmp_path, guide, earns):
    task, guidance = guided_hall(guide)

    def run(factor):
        survey_at(task, factor, earns)
        return trained(Path(mkdtemp(dir=tmp_path)), task, guidance)

    assert_same_in_any_unit(run, middle=3 * list(GUIDES).index(guide) - 13 - earns)


@pytest.mark.parametrize("earns", [True, False], ids=["random-play-earns", "it-does-not"])
def test_a_jitted_run_is_the_same_in_any_unit_of_reward(tmp_path, earns):
    task = hall_task(PaidSigns, samples=30)

    def run(guidance, factor):
        survey_at(task, factor, earns)
        with mock.patch.object(Environment, "batch", None):  # no step is taken on the host
            return trained(Path(mkdtemp(dir=tmp_path)), task, guidance)

    prior = GivenPrior(lambda *_: np.array([0.3, 0.7]), 0.5, 0.5)
    assert_same_in_any_unit(partial(run, Guidance()), middle=5)
    assert_same_in_any_unit(partial(run, prior), middle=-3)


@pytest.mark.parametrize("earns", [True, False], ids=["random-play-earns", "it-does-not"])
@pytest.mark.parametrize("guide", ["prior", "subgoals", "preferences-bonus"])
def test_a_users_q_learning_acts_the_same_in_any_unit_of_reward(tmp_path, guide, earns):
    task, guidance = guided_hall(guide)

    def run(factor):
        actions = []

        def trainer(env, seed, steps):
            values, random, over = {}, np.random.default_rng(seed), True
            for _ in range(steps):
                if over:
                    observation, _ = env.reset()
                row = values.setdefault(observation.tobytes(), np.zeros(2))
                actions.append(random.integers(2) if random.random() < 0.7 else row.argmax())
                observation, reward, terminated, truncated, _ = env.step(actions[-1])
                later = 0 if terminated else max(values.get(observation.tobytes(), [0]))
                row[actions[-1]], over = reward + 0.9 * later, terminated or truncated
            return lambda _: 0

        survey_at(task, factor, earns)
        return actions, OwnTrainer(500, trainer).train(task, guidance, run_in(tmp_path)).curve

    assert_same_in_any_unit(run, middle=-3)


def test_shaping_is_learned_from_before_any_reward_has_come(tmp_path_factory):
    task, guidance = guided_hall("formula")
    survey_at(task, 0.0, earns=False)
    unguided, _ = trained(tmp_path_factory.mktemp("unguided"), task, Guidance())
    shaped, _ = trained(tmp_path_factory.mktemp("shaped"), task, guidance)
    assert shaped != unguided


def test_a_unit_from_training_outlives_a_kill(tmp_path_factory):
    task, guidance = guided_hall("formula")
    survey_at(task, 2.0**-10, earns=False)
    save = checkpoint.save

    def save_and_die(folder, point):
        save(folder, point)
        assert point.state.unit.size
        raise KeyboardInterrupt

    whole, curve = trained(tmp_path_factory.mktemp("whole"), task, guidance)
    folder = tmp_path_factory.mktemp("killed")
    with mock.patch.object(loop.checkpoint, "save", save_and_die), pytest.raises(KeyboardInterrupt):
        trained(folder, task, guidance)
    resumed, again = trained(folder, task, guidance)
    assert resumed == whole
    assert again.equals(curve)


def test_the_unit_of_a_rare_prize_is_the_prize_and_a_lone_one_is_not_trusted():
    failure, success = [0.0] * 200, [0.0] * 50 + [1e-3]
    assert typical_return([failure] * 50 + [success] * 3) == pytest.approx(1e-3)
    assert typical_return([failure] * 50 + [success]) == 0


def test_a_few_episodes_with_a_glitch_do_not_set_the_unit():
    usual, glitched = [1.0] * 20, [1.0] * 10 + [1e6] * 10
    assert typical_return([usual] * 50 + [glitched] * 4) == pytest.approx(typical_return([usual]))


def test_training_corrects_a_unit_of_tiny_costs_and_ignores_one_jackpot():
    def after(unit, *prizes):
        for prize in prizes:
            unit = unit.after(np.array([[prize]]), np.array([[True]]))
        return unit.size

    assert after(RewardUnit.of(1e-6), *[1.0] * 5) == 1 / HEADROOM
    assert after(RewardUnit.of(1.0), 1e9) == 1
    assert after(RewardUnit.of(0.0), 0.0) == 0
    assert after(RewardUnit.of(0.0), 1e9, 2.0, 0.0, 2.0) == 2


class Glitch(gymnasium.Wrapper):
    """CartPole, with one step at which a reward and each input are far out."""

    def __init__(self, size):
        super().__init__(gymnasium.make("CartPole-v1"))
        self.size, self.steps = size, count()

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        extra = self.size * (next(self.steps) == 100)
        return observation + np.float32(extra), reward + extra, *rest


@pytest.mark.parametrize("size", [1e9, -1e9])
def test_one_outlier_of_a_reward_or_an_input_changes_no_scale(size):
    usual, glitched = (
        hall_task(Glitch, options={"size": size}, samples=2000).scales for size in (0, size)
    )
    for name in ("value", "reward", "reach", "middle"):
        assert getattr(glitched, name) == pytest.approx(getattr(usual, name), rel=0.03, abs=0.002)


def test_a_flag_that_is_seldom_set_is_no_outlier():
    assert usual_range([0] * 10_000 + [5, 5, 1e9]) == (0, 5)


def once(function, outlier):
    """Gives the outlier in one call of every 400, which is once in the hall's random play."""
    calls = count()
    return lambda obs: outlier(function(obs)) if next(calls) % 400 == 200 else function(obs)


@pytest.mark.parametrize(
    ("mechanism", "keys"),
    [
        ("preferences", {"progress": once(hall.progress, lambda _: -1e9)}),
        ("formula", {"features": once(hall.features, lambda usual: usual | {"place": 1e9})}),
        ("formula", {"features": once(hall.features, lambda usual: usual | {"odd": -1})}),
    ],
    ids=["progress", "feature", "formula"],
)
def test_one_outlier_of_a_measure_changes_no_potential(mechanism, keys):
    """The formula divides by zero where `odd` is -1."""
    usual = hall.KEYS | {"guide": "scripted", "steps": 1, "formula": "place + key / (odd + 1)"}
    before, after = (
        Scale(*guiderail.GuidedEnv(hall.Hall(), mechanism, **usual | given).advice["scale"])
        for given in ({}, keys)
    )
    assert after == pytest.approx(before, rel=0.03)


def test_a_progress_that_never_varies_has_no_scale():
    keys = hall.KEYS | {"guide": "scripted", "steps": 1, "progress": lambda _: 0}
    with pytest.raises(GuiderailError, match="`progress`: it is constant in random play"):
        guiderail.GuidedEnv(hall.Hall(), "preferences", **keys)
