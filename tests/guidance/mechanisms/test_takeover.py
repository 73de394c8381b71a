"""What a takeover does to the learner, and when the guide steps in, with known values."""

from dataclasses import replace
from unittest import mock

import gymnasium
import jax
import numpy as np
import pytest

import guiderail
from guiderail.envs import mountain_car
from guiderail.experiment import PPO
from guiderail.rl import Guidance, learner
from guiderail.rl.rollout import Carry, Play
from support import hall
from support.given import always, run_in, transitions
from support.scripted import LEFT, RIGHT, guidance_of, guided, scripted_arm
from support.toys import TOY_PPO, toy


class Pacing(gymnasium.Env):
    """It shows the time, never ends, and pays `gift` for the fourth to sixth steps."""

    observation_space, action_space = gymnasium.spaces.Discrete(21), gymnasium.spaces.Discrete(2)

    def __init__(self, gift):
        self.gift = gift

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return self.time, self.gift * (4 <= self.time <= 6), False, self.time == 20, {}


class Turn(Guidance):
    """It takes the fourth to sixth steps."""

    spares_episodes = False

    def act(self, state, step, context):
        return state, step.time % 2, (step.time >= 3) & (step.time < 6)


@pytest.fixture
def learned_from(tmp_path_factory):
    """Gives the batch of twelve steps, their experience, and the weights after an update on it."""
    sizes = {"num_envs": 1, "num_steps": 12, "epochs": 1, "minibatches": 1}
    trainer, update = PPO.usual(12, {"width": 8, "layers": 1}, **TOY_PPO | sizes), learner.update
    scales = toy(Pacing, options={"gift": 0.0}).scales.model_copy(update={"value": 1.0})

    def learn(gift=0.0, scribble=False):
        found = []

        def watched(network, settings, state, experience, *rest):
            if scribble:
                experience.sample.action[3:6] = 1 - experience.sample.action[3:6]
                experience.sample.inputs[4:6] += 1  # the first is the state that the learner left
            batch = learner.as_batch(network, settings, state.params, experience)
            values = network.value(state.params, (), experience.sample.inputs[:, 0])
            found.extend([batch, experience, values])
            return update(network, settings, state, experience, *rest)

        task, run = toy(Pacing, options={"gift": gift}), run_in(tmp_path_factory.mktemp("run"))
        with mock.patch.object(learner, "update", watched):
            policy = trainer.train(task.knowing(scales=scales), Turn(), run).policy
        return *found, np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(policy.params)])

    return learn


def test_steps_that_are_taken_over_give_no_gradient(learned_from):
    batch, *_, weights = learned_from()
    assert batch.counts.tolist() == [True] * 3 + [False] * 3 + [True] * 6
    assert np.array_equal(weights, learned_from(scribble=True)[-1])


def test_the_learner_gains_nothing_from_what_the_guide_earns(learned_from):
    (batch, _, values, weights), (rich, experience, _, same) = learned_from(), learned_from(100.0)
    assert experience.reward.ravel().tolist() == [0] * 3 + [100] * 3 + [0] * 6
    assert np.array_equal(batch.advantage[batch.counts], rich.advantage[rich.counts])
    assert np.array_equal(weights, same)
    assert batch.target[2] == pytest.approx(0.9 * values[3])  # as if it went on alone


class Treadmill(gymnasium.Env):
    """It has 100 steps. Its observation and its reward are functions of the time."""

    observation_space, action_space = gymnasium.spaces.Discrete(101), gymnasium.spaces.Discrete(2)

    def __init__(self, shows, pays):
        self.shows, self.pays = shows, pays

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.shows(0), {}

    def step(self, action):
        self.time += 1
        return self.shows(self.time), self.pays(self.time), False, self.time == 100, {}


def times_of_help(strength=10, shows=lambda _: 0, pays=lambda _: 0, episodes=1, **keys):
    """In the last episode. At a strength of 10, the guide's share of the steps has no limit."""
    task = toy(lambda: Treadmill(shows, pays), describe=str, **{"rule": lambda _: "right"} | keys)
    guidance = guidance_of(task, scripted_arm("takeover", strength, when="stuck"))
    steps = transitions(task, always(LEFT), episodes, guidance)
    assert all(one.played[0] == (RIGHT if one.taken_over[0] else LEFT) for one in steps)
    return [time for time, one in enumerate(steps[-100:]) if one.taken_over[0]]


def turns(*starts, length=5):
    return [start + step for start in starts for step in range(length)]


@pytest.mark.parametrize("episodes", [1, 2])
def test_after_twenty_steps_with_nothing_new_the_guide_plays_five_and_rests_for_twenty(episodes):
    assert times_of_help(episodes=episodes) == turns(20, 45, 70, 95)


def test_each_new_observation_starts_the_wait_again():
    assert times_of_help(shows=lambda time: min(time, 60)) == turns(80)


def test_a_learner_that_earns_more_than_is_usual_is_not_stuck():
    """Until the gain is more than twenty steps ago."""
    assert times_of_help(pays=lambda time: time) == turns(20)  # at first, those twenty are all
    assert times_of_help(pays=lambda time: float(time == 40)) == turns(20, 60, 85)


def test_the_users_own_test_says_when_a_learner_is_stuck():
    assert times_of_help(shows=int, stuck=lambda time: time in (3, 10, 50)) == turns(3, 50)


def test_a_turn_begins_only_when_the_guide_can_afford_all_of_it():
    """Five of the first 50 steps are a tenth."""
    assert times_of_help(strength=1, stuck=lambda _: True) == turns(45, 95)


def test_a_skill_that_is_under_way_outlasts_the_turn():
    keys = {"skills": {"run": lambda time: RIGHT if time < 12 else None}, "rule": lambda _: "run"}
    assert times_of_help(shows=int, stuck=lambda time: time == 3, **keys) == turns(3, length=9)


def test_a_trainer_that_stays_stuck_is_helped_within_a_tenth_of_the_steps_and_paid_nothing():
    inner = gymnasium.wrappers.RecordEpisodeStatistics(hall.Hall(), buffer_length=10_000)
    env, paid, steps = guided("takeover", inner, when="stuck"), 0, 3000
    env.reset(seed=0)
    for _ in range(steps):
        _, reward, ended, truncated, _ = env.step(LEFT)
        paid += reward
        if ended or truncated:
            env.reset()
    taken = sum(inner.length_queue) + inner.episode_lengths - steps
    assert paid == 0
    assert 0.05 < taken / (steps + taken) <= 0.1


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_a_learner_is_stuck_where_continuous_observations_barely_change(unit):
    def blurred():
        """Its noise makes every observation a new one."""
        random, space = np.random.default_rng(0), gymnasium.spaces.Box(-np.inf, np.inf, (2,))
        return gymnasium.wrappers.TransformObservation(
            hall.Hall(), lambda obs: np.float32(unit * random.normal(obs, 0.01)), space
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


def test_help_at_the_start_fades_by_four_fifths_of_training():
    env, starts = guided("takeover", steps=4000), []
    while env._training.steps < 4000:
        env.reset()
        starts.append((env._training.steps, env.unwrapped.steps))
        env.step(LEFT)
    assert max(taken for step, taken in starts if step < 400) >= 7
    assert {taken for step, taken in starts if step > 3200} == {0}


def test_while_help_at_the_start_lasts_a_failing_episode_is_cut_after_one_of_the_guides():
    env, lengths = guided("takeover", steps=1000), []
    while env._training.steps < 1000:
        env.reset()
        lengths.append(next(n for n in range(1, 99) if env.step(LEFT)[3]))
    assert (lengths[0], lengths[-1]) == (np.ceil(env.advice["horizon"]), hall.LIMIT)


@pytest.mark.parametrize(("pays", "steps"), [(0, 3), (1, 100)])
def test_a_learner_that_goes_on_earning_outlives_a_poor_guide(pays, steps):
    task = toy(lambda: Treadmill(int, lambda _: pays), describe=str, rule=lambda _: "right")
    arm = replace(scripted_arm("takeover", 1e-9), advice={"answers": {}, "horizon": 3})
    with task.env.batch(1, "train", 0) as envs:
        game = Play(envs, guidance_of(task, arm), training=True)
        carry = Carry.blank(envs, game.guidance)
        for _ in range(2):  # the first episode of four has no help
            carry = game.restart(carry, 2)
            while not carry.step.over.all():
                carry, _ = game.step(carry, always(LEFT), 0.0, np.zeros((1, 2)))
    assert carry.step.time.item() == steps
