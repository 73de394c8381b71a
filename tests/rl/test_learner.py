"""The standard learner, on every kind of observation and environment."""

from copy import deepcopy
from itertools import islice
from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
import pytest

from guiderail.envs import CheckedEnv, minigrid, random_steps
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.errors import GuiderailError
from guiderail.rl import (
    MlpSettings,
    Policy,
    PpoSettings,
    Prior,
    Table,
    checkpoint,
    evaluate,
    learn,
    learn_with,
    loop,
    play,
)
from guiderail.rl.actor_critic import compiled
from guiderail.rl.curves import learning_curve
from guiderail.rl.survey import Survey
from support.toys import TOY_PPO, checked

PPO = TOY_PPO | {"num_envs": 8, "num_steps": 16, "epochs": 4, "minibatches": 2}


def scales_of(env, steps=200):
    survey = Survey(env)
    for _ in islice(random_steps(env), steps):
        survey.look()
    return survey.scales()


@pytest.fixture
def train(tmp_path):
    def trained(env, steps=1280, prior=None, folder="run", samples=200, **ppo):
        (tmp_path / folder).mkdir(exist_ok=True)
        place = SimpleNamespace(seed=0, checkpoints=tmp_path / folder, events=tmp_path / "events")
        keys = {"settings": PpoSettings(**PPO | ppo), "network": MlpSettings(width=32, layers=1)}
        return learn(place, env, steps=steps, scales=scales_of(env, samples), prior=prior, **keys)

    return trained


def score(policy, env, episodes=20):
    return evaluate(policy, env, seed=0, episodes=episodes, greedy=True)["return"].mean()


@pytest.mark.parametrize("shown", ["loose", "text", "codes", "pixels"])
def test_it_reads_a_sign_in_any_form_and_so_do_its_saved_weights(train, tmp_path, shown):
    """The two texts have the same words, in another order."""
    env = checked("Signs", options={"shown": shown})
    policy, _ = train(env, steps=2560)
    policy.save(tmp_path / "weights")
    assert score(Policy.load(tmp_path / "weights"), env) == 1
    scales = policy.architecture.scales
    assert [bool(image.codes) for image in scales.images] == {
        "codes": [True],
        "pixels": [False],
    }.get(shown, [])


def test_agents_share_one_policy_and_one_that_has_left_is_not_learned_from(train):
    env, asked = checked("Relay"), []

    def probs(observation, info):
        asked.append(info["agent"])
        return np.array([0.5, 0.5])

    assert score(train(env, prior=Prior(probs, 0.01, 0))[0], env) == 2
    assert asked.count("second") == 1280 == pytest.approx(3 * asked.count("first"), abs=24)


@pytest.mark.parametrize("tabled", [True, False])
def test_a_jitted_rollout_follows_its_prior(train, tabled):
    """The prior is wrong, and outweighs the reward."""
    wrong = np.array([[0.05, 0.95], [0.95, 0.05]])
    table = Table(lambda seen: seen[0] > 0.5, lambda sign: wrong[int(sign)]) if tabled else None
    prior = Prior(None if tabled else lambda seen, _: wrong[int(seen[0])], 20, 0, table)
    env = checked("PureSigns")
    with mock.patch.object(CheckedEnv, "copies", None):
        assert score(train(env, prior=prior)[0], env) == 0


def test_a_jitted_run_learns_and_resumes_to_the_same_bytes(train):
    env, save = checked("PureSigns"), checkpoint.save

    def save_and_die(folder, point):
        save(folder, point)
        raise KeyboardInterrupt

    whole, curve = train(env, folder="whole")
    with mock.patch.object(loop.checkpoint, "save", save_and_die), pytest.raises(KeyboardInterrupt):
        train(env)
    resumed, again = train(env)
    assert jax.tree.all(jax.tree.map(np.array_equal, whole.params, resumed.params))
    assert again.equals(curve)
    assert score(whole, env) == 3


def test_a_rollout_too_large_for_memory_is_refused(train):
    with pytest.raises(GuiderailError, match=r"would take 39\.3 GB"):
        train(checked("Signs", options={"shown": "pixels"}), num_envs=2048, num_steps=1000)


def lottery(random, copies, steps):
    """As `Lottery`, but that a success takes 3 steps. All copies begin together."""
    episodes = []
    for copy in range(copies):
        began = copy
        while began < steps:
            lucky = random.random() < 0.3
            ended = began + copies * (2 if lucky else 249)
            episodes.append((began, ended, lucky))
            began = ended + copies
    return np.array(episodes, float)


@pytest.mark.parametrize("copies", [1, 16])
def test_each_point_of_a_curve_is_unbiased_when_all_copies_time_out_together(copies):
    random = np.random.default_rng(0)
    curves = [learning_curve(lottery(random, copies, 40_960), 40_960, 1024) for _ in range(600)]
    points = np.mean([curve["return"] for curve in curves], axis=0)
    assert points == pytest.approx([0.3] * 40, abs=0.018)  # four standard errors
    assert points.mean() == pytest.approx(0.3, abs=0.005)


def test_a_curve_from_training_holds_to_a_known_success_rate(train):
    _, curve = train(checked("Lottery"), steps=64_000, num_envs=16, num_steps=50, epochs=1)
    assert curve["step"].tolist() == list(range(1600, 64_001, 1600))
    assert curve["return"].mean() == pytest.approx(0.3, abs=0.045)


def test_episodes_that_are_under_way_at_the_end_count_too(train):
    """Only successes can end within so few steps."""
    _, curve = train(checked("Lottery"), steps=64 * 16, num_envs=64, epochs=1)
    assert 0 < curve["return"].item() < 0.7
    assert curve["ended"].item() > 64 * 99


def test_a_lent_environment_pays_the_log_prior_and_keeps_it_out_of_the_curve():
    paid = []

    def trainer(env, seed, steps):
        for copy in (env, env.spawn()) * (steps // 2):
            sign, info = copy.reset(seed=5)
            assert np.exp(info["guidance"]) == pytest.approx([0.2, 0.8])
            paid.append(
                (copy.step(len(paid) % 2)[1] - (len(paid) % 2 == sign), info["guidance_weight"])
            )
        return lambda sign: sign

    env, prior = checked("Signs"), Prior(lambda *_: np.array([0.2, 0.8]), 2, 0.5)
    choose, curve, taken = learn_with(trainer, env, seed=0, steps=400, prior=prior)
    extra, weights = np.transpose(paid)
    assert extra[100::2] == pytest.approx(weights[100::2] * np.log(0.2 / 0.8) / 2, rel=0.02)
    assert extra[101::2] == pytest.approx(-extra[100::2], abs=0.03)  # so ending early gains nothing
    assert weights[[0, 200, 300]] == pytest.approx([2, 2, 1])
    assert (taken, curve["return"].mean()) == (400, pytest.approx(0.5, abs=0.1))
    assert play(choose, env, seed=0, episodes=5)["return"].tolist() == [1] * 5


def test_episodes_that_a_trainer_cuts_short_count_in_its_curve():
    def trainer(env, seed, steps):
        for _ in range(steps):
            env.reset()
            env.step(0)
        return int

    _, curve, _ = learn_with(trainer, checked("Lottery"), seed=0, steps=2000)
    assert curve["return"].mean() == pytest.approx(0.3, abs=0.05)


def test_a_continuous_action_costs_more_the_further_it_is_from_the_advice():
    spec = EnvSpec(environment="Pendulum-v1", actions=("a", "b"), prototypes=([-1], [1]))

    def rewards(prior):
        def trainer(env, *_):
            env.reset()
            paid.extend(env.step([torque])[1] for torque in (1, 0.5, -1))
            return lambda _: [0]

        paid = []
        learn_with(trainer, CheckedEnv(spec), seed=0, steps=100, prior=prior)
        return np.array(paid)

    costs = rewards(None) - rewards(Prior(lambda *_: np.array([0.01, 0.99]), 1, 0))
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
def test_a_trainer_that_goes_round_the_lent_environment_is_stopped(trainer, message):
    with pytest.raises(GuiderailError, match=message):
        learn_with(trainer, checked("Signs"), seed=0, steps=10)


@pytest.mark.slow
@pytest.mark.optimised
def test_a_babyai_policy_tells_missions_apart(train):
    """In one view, it is sent to each of two objects that lie different ways."""
    env = CheckedEnv(
        EnvSpec(environment="minigrid:BabyAI-GoToLocalS5N2-v0", actions=minigrid.ACTIONS)
    )
    table = np.eye(7) * 0.86 + 0.02
    prior = Prior(lambda seen, _: table[minigrid.ACTIONS.index(minigrid.rule(seen))], 1, 0)
    policy, _ = train(
        env, steps=30_000, prior=prior, samples=5000, num_envs=16, num_steps=32, lr=2e-3
    )
    act, agreed = compiled(policy.architecture).choose, []
    for _ in islice(random_steps(env, seed=9), 3000):
        seen = env.agents[0].observation
        things = [c for c in minigrid.View.of(seen).cells.values() if c.kind in minigrid.THINGS]
        views = [seen | {"mission": f"go to the {cell.colour} {cell.kind}"} for cell in things]
        advised = [minigrid.ACTIONS.index(minigrid.rule(view)) for view in views]
        if len(set(advised)) == 2 and max(advised) <= 2:
            inputs = np.array([env.encoder(view) for view in views])
            agreed.append(act(policy.params, inputs, np.ones((2, 7), bool), 0).tolist() == advised)
    assert len(agreed) > 100
    assert np.mean(agreed) > 0.2  # a policy that ignores the mission can never get both right
