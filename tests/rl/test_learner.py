"""The standard learner, on every kind of observation and environment."""

from unittest import mock

import jax
import numpy as np
import pytest

from guiderail.envs import minigrid
from guiderail.envs.adapters.environment import Environment
from guiderail.envs.adapters.random_play import random_play
from guiderail.errors import GuiderailError
from guiderail.experiment import PPO, Arm, run_arm
from guiderail.experiment.episodes import play_episodes
from guiderail.rl import Guidance, Policy, checkpoint, loop
from guiderail.rl.curves import learning_curve
from guiderail.rl.policy.actor_critic import actor_critic
from support.given import run_in
from support.scripted import GivenPrior
from support.toys import SIDES, TOY_PPO, Lottery, PureSigns, Relay, Signs, toy

SIZES = {"num_envs": 8, "num_steps": 16, "epochs": 4, "minibatches": 2}


def small_ppo(steps=1280, **changes):
    return PPO.usual(steps, {"width": 32, "layers": 1}, **TOY_PPO | SIZES | changes)


@pytest.fixture
def train(tmp_path):
    def trained(task, guidance=None, folder="run", **changes):
        run = run_in(tmp_path / folder)
        return small_ppo(**changes).train(task, guidance or Guidance(), run)[:2]

    return trained


def score(policy, task):
    actor = policy.actor(task.env.agents, 0, greedy=True)
    return play_episodes(task, actor, 20, seed=0)["return"].mean()


@pytest.mark.parametrize("shown", ["loose", "text", "codes", "pixels"])
def test_it_reads_a_sign_in_any_form_and_so_do_its_saved_weights(train, tmp_path, shown):
    """The two texts have the same words, in another order."""
    task = toy(Signs, options={"shown": shown})
    policy, _ = train(task, steps=2560)
    policy.save(tmp_path / "weights")
    assert score(Policy.load(tmp_path / "weights"), task) == 1
    scales = policy.architecture.scales
    assert [bool(image.codes) for image in scales.images] == {
        "codes": [True],
        "pixels": [False],
    }.get(shown, [])


def test_agents_share_one_policy_and_one_that_has_left_is_not_learned_from(train):
    task, asked = toy(Relay), []

    class Asked(GivenPrior):
        def log_prior(self, situations, active):
            asked.append(active.reshape(-1, 2).sum(axis=0))
            return super().log_prior(situations, active)

    assert score(train(task, Asked(lambda *_: np.array([0.5, 0.5]), 0.01))[0], task) == 2
    first, second = np.sum(asked, axis=0)
    assert second == 1280 == pytest.approx(3 * first, abs=24)


@pytest.mark.parametrize("situation", [lambda obs: obs[0] > 0.5, None], ids=["coded", "described"])
def test_a_jitted_rollout_follows_its_prior(situation):
    """The prior is wrong, and outweighs the reward."""

    def wrong(given):
        return SIDES[1 - int(given if situation else given[0])]

    task = toy(PureSigns, describe=str, rule=wrong, situation=situation)
    assert task.scales  # random play is on the host, and training must not be
    with mock.patch.object(Environment, "batch", None):
        result = run_arm(task, Arm("scripted", strength=20, keys={"lambda_decay": 0}), small_ppo())
    assert score(result.policy, task) == 0


def test_a_jitted_run_learns_and_resumes_to_the_same_bytes(train):
    task, save = toy(PureSigns), checkpoint.save

    def save_and_die(folder, point):
        save(folder, point)
        raise KeyboardInterrupt

    whole, curve = train(task, folder="whole")
    with mock.patch.object(loop.checkpoint, "save", save_and_die), pytest.raises(KeyboardInterrupt):
        train(task)
    resumed, again = train(task)
    assert jax.tree.all(jax.tree.map(np.array_equal, whole.params, resumed.params))
    assert again.equals(curve)
    assert score(whole, task) == 3


def test_a_rollout_too_large_for_memory_is_refused(train):
    with pytest.raises(GuiderailError, match=r"would take 39\.3 GB"):
        train(toy(Signs, options={"shown": "pixels"}), num_envs=2048, num_steps=1000)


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
    _, curve = train(toy(Lottery), steps=64_000, num_envs=16, num_steps=50, epochs=1)
    assert curve["step"].tolist() == list(range(1600, 64_001, 1600))
    assert curve["return"].mean() == pytest.approx(0.3, abs=0.045)


def test_episodes_that_are_under_way_at_the_end_count_too(train):
    """Only successes can end within so few steps."""
    _, curve = train(toy(Lottery), steps=64 * 16, num_envs=64, epochs=1)
    assert 0 < curve["return"].item() < 0.7
    assert curve["ended"].item() > 64 * 99


@pytest.mark.slow
@pytest.mark.optimised
def test_a_babyai_policy_tells_missions_apart(train):
    """In one view, it is sent to each of two objects that lie different ways."""
    task = toy("minigrid:BabyAI-GoToLocalS5N2-v0", minigrid.ACTIONS, samples=5000)
    table = np.eye(7) * 0.86 + 0.02
    prior = GivenPrior(
        lambda obs, _: table[minigrid.ACTIONS.index(minigrid.rule(obs))], 1, actions=7
    )
    policy, _ = train(task, prior, steps=30_000, num_envs=16, num_steps=32, lr=2e-3)
    act, agreed = actor_critic(policy.architecture).act, []
    for transition in random_play(task.env, 3000, seed=9):
        (obs,) = transition.step.obs
        things = [c for c in minigrid.View.of(obs).cells.values() if c.kind in minigrid.THINGS]
        views = [obs | {"mission": f"go to the {cell.colour} {cell.kind}"} for cell in things]
        advised = [minigrid.ACTIONS.index(minigrid.rule(view)) for view in views]
        if len(set(advised)) == 2 and max(advised) <= 2:
            _, chosen = act(policy.params, (), task.env.encoder(views), np.ones((2, 7), bool), 0)
            agreed.append(chosen.tolist() == advised)
    assert len(agreed) > 100
    assert np.mean(agreed) > 0.2  # a policy that ignores the mission can never get both right
