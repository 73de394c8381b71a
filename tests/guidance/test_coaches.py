"""What shaping and a takeover do to the learner, with known values."""

from functools import partial
from types import SimpleNamespace

import gymnasium
import jax
import numpy as np
import pytest
from guiderail.guidance.novelty import Visited, resolution
from gymnasium.utils.env_checker import check_env

import guiderail
from guiderail.envs import CheckedEnv, mountain_car
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.errors import GuiderailError
from guiderail.guidance import Potential, random_episodes
from guiderail.guidance.mechanisms.preferences import bradley_terry, pairs_among
from guiderail.rl import (
    Coach,
    CoachedEnv,
    Coaching,
    MlpSettings,
    PpoSettings,
    actor_critic,
    learner,
    ppo,
)
from guiderail.rl.rollout import Collector
from guiderail.rl.survey import Survey
from support import hall
from support.toys import TOY_PPO

SHAPING = ["subgoals", "preferences", "formula"]
LEFT, RIGHT = 0, 1
PPO = TOY_PPO | {"num_envs": 1, "num_steps": 12, "epochs": 1, "minibatches": 1}


def guided(mechanism, env=None, **keys):
    usual = hall.KEYS | {"guide": "scripted", "steps": 1000}
    return guiderail.GuidedEnv(env or hall.Hall(), mechanism, **usual | keys)


def rewards(env, actions):
    return np.array([env.step(action)[1] for action in actions])


def test_a_potential_is_kept_when_time_runs_out_and_is_zero_when_the_task_ends():
    def agent(level, active=True, truncated=False, life_lost=False):
        return SimpleNamespace(level=level, active=active, truncated=truncated, life_lost=life_lost)

    def paid(after):
        return Potential(lambda now: now.level, agent(0.25), beta=2, gamma=0.5).reward(after)

    assert paid(agent(1)) == paid(agent(1, False, True)) == 2 * (0.5 * 1 - 0.25)
    assert paid(agent(1, False)) == paid(agent(1, life_lost=True)) == 2 * -0.25


@pytest.mark.parametrize("mechanism", SHAPING)
@pytest.mark.parametrize("seed", range(3))
def test_shaping_sums_to_zero_round_any_loop(mechanism, seed):
    env, random = guided(mechanism, gamma=1), np.random.default_rng(seed)
    env.reset(seed=seed)
    assert rewards(env, [LEFT] * 4 + [RIGHT] * 2).sum() > 0
    loop = []
    for _ in range(10):
        out, far = int(random.integers(2)), int(random.integers(1, 3))
        loop += [out] * far + [1 - out] * far
    assert rewards(env, loop).sum() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("mechanism", SHAPING)
def test_all_ways_to_the_end_earn_the_same_discounted_shaping(mechanism):
    env, totals = guided(mechanism, gamma=0.9), []
    for detour in ([], [RIGHT, LEFT] * 5, [RIGHT] * 4 + [LEFT] * 4):
        env.reset(seed=0)
        paid = rewards(env, [LEFT] * 4 + detour + [RIGHT] * hall.END)
        paid[-1] -= 1  # the door's own
        totals.append(paid @ 0.9 ** np.arange(len(paid)))
    assert totals == pytest.approx([totals[0]] * 3)


def test_subgoals_pay_in_the_plans_order_and_the_policy_sees_only_what_is_achieved():
    env = guided("subgoals", gamma=1, lambda_=1)
    env.reset(seed=0)
    assert not rewards(env, [RIGHT] * 4).any()  # near the door, too soon
    assert env.step(LEFT)[0][-3:].tolist()[:2] == [0, 1]
    paid = rewards(env, [LEFT] * 5 + [RIGHT] * 5)
    assert paid.tolist() == [0, 0, 0, 0, 0.5, 0, 0, 0, 0, 0.5]


class Turn(Coach):
    """It takes the fourth to sixth steps, and adds `gift` to each."""

    def __init__(self, gift):
        self.gift, self.steps = gift, 0

    def act(self, agent):
        self.steps += 1
        return np.array(self.steps % 2) if 4 <= self.steps <= 6 else None

    def reward(self, agent):
        return self.gift * agent.taken_over


def learned_from(gift=0.0, scribble=False):
    """The batch of twelve steps, and the weights after an update on it."""
    env = CheckedEnv(EnvSpec(environment="support.hall:Hall", actions=("left", "right")))
    survey, settings = Survey(env), PpoSettings(**PPO)
    for _ in random_episodes(env, 100, named=True):
        survey.look()
    net = actor_critic.Architecture.of(MlpSettings(width=8, layers=1), survey.scales(), env)
    params = actor_critic.new_params(net, jax.random.key(0), settings.gamma)
    coached = CoachedEnv(env, Coaching(lambda *_: Turn(gift), takes_over=True))
    collector = Collector([coached], net, 0, None)
    collector.go_to(collector.bookmark._replace(episodes=np.array([1])))  # one that may have help
    noise = np.tile([[[9.0, 0]], [[0, 9]]], (6, 1, 1))
    rollout, last, *_, shaping = collector.collect(params, noise)
    rollout = rollout._replace(reward=rollout.reward + shaping)
    if scribble:
        rollout.action[3:6] = 1 - rollout.action[3:6]
        rollout.inputs[3:6] += 1
    given = rollout, last, noise, np.zeros((12, 1, 2))
    batch = learner.as_batch(net, settings, params, *given)
    state = learner.optimiser.init(params, settings)
    order = ppo.permutations(np.random.default_rng(0), 1, 12)
    weights = ppo.Coefficients(lr=0.1, entropy=0.01, kl_weight=0)
    state, _ = learner._update(net, settings, state, given, order, weights)
    return batch, rollout, np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(state.params)])


def test_steps_that_are_taken_over_give_no_gradient():
    batch, _, weights = learned_from()
    assert batch.counts.tolist() == [True] * 3 + [False] * 3 + [True] * 6
    assert np.array_equal(weights, learned_from(scribble=True)[2])


def test_the_learner_gains_nothing_from_what_the_guide_earns():
    (batch, _, weights), (rich, rollout, same) = learned_from(), learned_from(gift=100)
    assert rollout.reward.ravel().tolist() == [0] * 3 + [100] * 3 + [0] * 6
    assert np.array_equal(batch.advantage[batch.counts], rich.advantage[rich.counts])
    assert np.array_equal(weights, same)
    assert batch.target[2] == pytest.approx(0.9 * rollout.bootstrap[2, 0])  # as if it went on alone


def test_a_trainer_that_stays_stuck_is_helped_within_a_tenth_of_the_steps_and_paid_nothing():
    inner = gymnasium.wrappers.RecordEpisodeStatistics(hall.Hall(), buffer_length=10_000)
    env, paid, own = guided("takeover", inner, when="stuck"), 0, 3000
    env.reset(seed=0)
    for _ in range(own):
        _, reward, ended, late, _ = env.step(LEFT)
        paid += reward
        if ended or late:
            env.reset()
    taken = sum(inner.length_queue) + inner.episode_lengths - own
    assert paid == 0
    assert 0.05 < taken / (own + taken) <= 0.1


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_a_learner_is_stuck_where_continuous_observations_barely_change(unit):
    def blurred():
        """Its noise makes every observation a new one."""
        random, space = np.random.default_rng(0), gymnasium.spaces.Box(-np.inf, np.inf, (2,))
        return gymnasium.wrappers.TransformObservation(
            hall.Hall(), lambda seen: np.float32(unit * random.normal(seen, 0.01)), space
        )

    words = {"describe": lambda _: "here", "rule": lambda _: "right", "goals": {}, "plan": []}
    env = guided("takeover", blurred(), when="stuck", lambda_=5, **words)
    env.reset(seed=0)
    hand_over = next(step for step in range(1, hall.LIMIT + 1) if env.step(LEFT)[3])
    assert 20 < hand_over < 30


def test_a_car_that_saves_its_fuel_is_stuck_again_and_again():
    words = {"describe": mountain_car.describe, "rule": mountain_car.rule, "instruction": "Swing."}
    words |= {"actions": {"push left": [-1], "push right": [1]}, "samples": 999, "steps": 900}
    car = gymnasium.make("MountainCarContinuous-v0")
    env = guiderail.GuidedEnv(car, "takeover", guide="scripted", when="stuck", **words)
    env.reset(seed=0)
    hand_overs = 0
    for _ in range(900):
        if env.step(np.float32([0]))[3]:
            hand_overs += 1
            env.reset()
    assert hand_overs >= 5


def test_slow_progress_through_continuous_observations_is_new():
    with CheckedEnv(
        EnvSpec(environment="MountainCar-v0", actions=("left", "idle", "right"))
    ) as env:
        given = resolution(env, samples=1000)
    visited, jitter = Visited(**given), np.random.default_rng(0).normal(0, 1e-5, (100, 2))
    assert sum(visited.is_new(np.float32([-0.5, 0]) + noise) for noise in jitter) == 1
    climbing = [visited.is_new(np.float32([x, 0.005])) for x in np.arange(-0.5, 0.5, 0.005)]
    assert np.diff(np.flatnonzero(climbing)).max() < 20


def test_help_at_the_start_fades_by_half_of_training():
    env, starts = guided("takeover", steps=4000), []
    while env._training.steps < 4000:
        env.reset()
        starts.append((env._training.steps, env.unwrapped.steps))
        env.step(LEFT)
    assert max(taken for step, taken in starts if step < 400) >= 7
    assert {taken for step, taken in starts if step > 2000} == {0}


def test_while_help_at_the_start_lasts_a_failing_episode_is_cut_after_five_of_the_guides():
    env, lengths = guided("takeover", steps=1000), []
    for _ in range(20):
        env.reset()
        lengths.append(next(n for n in range(1, 99) if env.step(LEFT)[3]))
    assert (lengths[0], lengths[-1]) == (np.ceil(5 * env.advice["horizon"]), hall.LIMIT)


@pytest.mark.parametrize("mechanism", ["prior", *SHAPING])
def test_the_wrapper_passes_gymnasiums_checks_and_spawns_copies(mechanism):
    env = guided(mechanism)
    if mechanism != "prior":  # whose reward is centred on earlier steps
        with pytest.warns(UserWarning, match="unwrapped"):
            check_env(env, skip_render_check=True)
    vector = gymnasium.vector.SyncVectorEnv([lambda: env.spawn(hall.Hall())] * 3)
    seen, _ = vector.reset(seed=[5, 5, 1])
    assert seen[0].tolist() == seen[1].tolist() == env.reset(seed=5)[0].tolist()
    assert vector.step([LEFT] * 3)[1].shape == (3,)


@pytest.mark.parametrize("count", [2, 20, 21, 300])
def test_pairs_join_all_descriptions_so_a_fit_finds_their_order(count):
    pairs, truth = pairs_among(count), np.linspace(-2, 2, count)
    wins = np.array([1 / (1 + np.exp(truth[j] - truth[i])) for i, j in pairs])
    assert len(pairs) == (count * (count - 1) // 2 if count <= 20 else 4 * count)
    assert np.corrcoef(bradley_terry(pairs, wins, count), truth)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("mechanism", "keys", "message"),
    [
        ("formula", {"formula": "1 / place"}, "not finite in random play"),
        ("formula", {"formula": "key - key"}, "constant in random play"),
        ("formula", {"formula": "plaice"}, "did you mean 'place'"),
        ("formula", {"features": lambda _: {"a b": 1}}, "cannot stand in a formula"),
        ("formula", {"features": lambda _: [1]}, "should return a dict"),
        ("formula", {"features": None}, "`mechanism: formula` needs it"),
        ("formula", {"when": "stuck"}, "no effect with `mechanism: formula`"),
        ("preferences", {"progress": lambda _: float("nan")}, "one finite number"),
        ("subgoals", {"plan": ["get the kye"]}, "did you mean 'get the key'"),
        ("subgoals", {"goals": {"get the key": hall.has_key}}, "at least two"),
        ("subgoals", {"goals": hall.GOALS | {"far": partial(hall.progress)}}, "true or false"),
        ("takeover", {"skills": {"left": hall.rule}}, "also the name of an action"),
        ("takeover", {"rule": None}, "needs the study's `rule`"),
        ("subgoal", {}, "did you mean 'subgoals'"),
        (dict, {}, "should be a subclass"),
        (["prior", "formula"], {}, "only for `guiderail.run`"),
        ("prior", {"ppo": {"gamma": 0.9}}, "ppo: is only for `guiderail.run`"),
    ],
)
def test_a_fault_is_named(mechanism, keys, message):
    with pytest.raises(GuiderailError, match=message):
        guided(mechanism, **keys)
