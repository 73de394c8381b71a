"""No result depends on the unit of reward, or on one outlier in random play."""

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
from guiderail.guidance.potential import Scale
from gymnasium.wrappers import TransformReward

import guiderail
from guiderail.errors import GuiderailError
from guiderail.guidance import random_episodes
from guiderail.rl import MlpSettings, PpoSettings, Prior, checkpoint, learn, learn_with, loop
from guiderail.rl.outliers import usual_range
from guiderail.rl.reward_unit import HEADROOM, RewardUnit, typical_return
from guiderail.rl.survey import Survey
from support import hall
from support.scripted import GOALS, SAMPLES, checked_hall, mechanism_in
from support.toys import TOY_PPO, PureSigns

PPO = TOY_PPO | {"num_envs": 2, "num_steps": 64, "epochs": 1, "minibatches": 2}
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


def surveyed(env, steps=SAMPLES):
    survey = Survey(env)
    for _ in random_episodes(env, steps, named=False):
        survey.look()
    return survey.scales()


def scales_at(env, factor, earns, steps=SAMPLES):
    PAY.factor = factor if earns else 0.0
    scales = surveyed(env, steps)
    PAY.factor = factor
    assert bool(scales.value) == earns
    return scales


def trained(folder, env, scales, **guidance):
    place = SimpleNamespace(seed=0, checkpoints=folder, events=folder / "events")
    keys = {"settings": PpoSettings(**PPO), "network": MlpSettings(width=8, layers=1)}
    policy, curve = learn(place, env, steps=512, scales=scales, **keys, **guidance)
    policy.save(folder / "weights")
    return (folder / "weights").read_bytes(), curve


def guided_hall(guide):
    name, keys = GUIDES[guide] or (None, {})
    env = checked_hall(f"{__name__}:paid_hall", goals=GOALS if name == "subgoals" else {})
    if not name:
        return env, {}
    mechanism = mechanism_in(env, name, **keys)
    given = mechanism.scripted(), 1, 0
    return env, {"prior": mechanism.prior(*given), "coaching": mechanism.coaching(*given)}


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
    env, guidance = guided_hall(guide)

    def run(factor):
        return trained(Path(mkdtemp(dir=tmp_path)), env, scales_at(env, factor, earns), **guidance)

    assert_same_in_any_unit(run, middle=3 * list(GUIDES).index(guide) - 13 - earns)


@pytest.mark.parametrize("earns", [True, False], ids=["random-play-earns", "it-does-not"])
def test_a_jitted_run_is_the_same_in_any_unit_of_reward(tmp_path, earns):
    env = checked_hall(f"{__name__}:PaidSigns")
    prior = Prior(lambda *_: np.array([0.3, 0.7]), 0.5, 0.5)

    def run(factor):
        scales = scales_at(env, factor, earns, steps=30)
        return [trained(Path(mkdtemp(dir=tmp_path)), env, scales, prior=p) for p in (None, prior)]

    assert env.jitted
    for arm in (0, 1):
        assert_same_in_any_unit(lambda factor, arm=arm: run(factor)[arm], middle=5 - 8 * arm)


@pytest.mark.parametrize("earns", [True, False], ids=["random-play-earns", "it-does-not"])
@pytest.mark.parametrize("guide", ["prior", "subgoals", "preferences-bonus"])
def test_a_users_q_learning_acts_the_same_in_any_unit_of_reward(guide, earns):
    env, guidance = guided_hall(guide)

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

        unit = scales_at(env, factor, earns).value
        return actions, learn_with(trainer, env, seed=0, steps=500, reward_scale=unit, **guidance)[
            1
        ]

    assert_same_in_any_unit(run, middle=-3)


def test_shaping_is_learned_from_before_any_reward_has_come(tmp_path_factory):
    env, guidance = guided_hall("formula")
    scales = scales_at(env, 0.0, earns=False)
    unguided, _ = trained(tmp_path_factory.mktemp("unguided"), env, scales)
    shaped, _ = trained(tmp_path_factory.mktemp("shaped"), env, scales, **guidance)
    assert shaped != unguided


def test_a_unit_from_training_outlives_a_kill(tmp_path_factory):
    env, guidance = guided_hall("formula")
    scales, save = scales_at(env, 2.0**-10, earns=False), checkpoint.save

    def save_and_die(folder, point):
        save(folder, point)
        assert point.state[-1].size
        raise KeyboardInterrupt

    whole, curve = trained(tmp_path_factory.mktemp("whole"), env, scales, **guidance)
    folder = tmp_path_factory.mktemp("killed")
    with mock.patch.object(loop.checkpoint, "save", save_and_die), pytest.raises(KeyboardInterrupt):
        trained(folder, env, scales, **guidance)
    resumed, again = trained(folder, env, scales, **guidance)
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
        surveyed(checked_hall(f"{__name__}:Glitch", options={"size": size}), 2000)
        for size in (0, size)
    )
    for name in ("value", "reward", "reach", "middle"):
        assert getattr(glitched, name) == pytest.approx(getattr(usual, name), rel=0.03, abs=0.002)


def test_a_flag_that_is_seldom_set_is_no_outlier():
    assert usual_range([0] * 10_000 + [5, 5, 1e9]) == (0, 5)


def once(function, outlier):
    """Gives the outlier in one call of every 400, which is once in the hall's random play."""
    calls = count()
    return lambda seen: outlier(function(seen)) if next(calls) % 400 == 200 else function(seen)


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
