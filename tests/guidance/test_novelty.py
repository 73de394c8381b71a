"""The novelty bonus."""

from functools import partial
from unittest import mock

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from guiderail.errors import GuiderailError
from guiderail.experiment import PPO, Arm, OwnTrainer, run_arm
from guiderail.guidance.novelty import UNIT, Novelty
from guiderail.rl.interfaces import Context
from guiderail.rl.rollout import HostRollouts
from support.given import always, killed_and_resumed, transitions
from support.scripted import LEFT, hall_task, step_of
from support.toys import PureSigns, toy

LENGTH = 12


class Ladder(gymnasium.Env):
    """Only the top pays. One action of three climbs each rung, and the others fall to the foot."""

    action_space = spaces.Discrete(3)

    def __init__(self, shown):
        self.shown = shown
        self.observation_space = {
            "discrete": spaces.Discrete(LENGTH + 1),
            "continuous": spaces.Box(-1, 2 * LENGTH, (2,)),
            "pixels": spaces.Box(0, 255, (16, 16, 3), np.uint8),
        }[shown]

    def seen(self):
        if self.shown == "continuous":  # no observation recurs
            return np.float32(self.np_random.normal([self.rung, self.rung % 3], 0.01))
        if self.shown == "pixels":
            image = self.np_random.integers(3, size=(16, 16, 3), dtype=np.uint8)
            image[self.rung] = 200
            return image
        return self.rung

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rung = self.time = 0
        return self.seen(), {}

    def step(self, action):
        self.rung, self.time = (self.rung + 1) * (action == self.rung % 3), self.time + 1
        top = self.rung == LENGTH
        return self.seen(), float(top), top, self.time == 30, {}


def paid(novelty, *episodes, progress=0.0):
    """For each observation after an episode's first."""
    state, found = novelty.init(step_of([0])), []
    for first, *others in episodes:
        step = step_of([first], first=True, episode=len(found))
        state = novelty.begin(state, step, Context(progress, None, None))
        for seen in others:
            state, bonus = novelty.reward(state, step, step_of([seen], episode=step.episode))
            found.append(bonus.item() / UNIT)
    return found


def test_it_pays_once_an_episode_less_as_more_episodes_come_and_fades():
    new = partial(Novelty, hall_task(), 2)
    assert paid(new(), [0, 1, 1, 2], [0, 1, 3]) == pytest.approx([2, 0, 2, 2**0.5, 2])
    assert paid(new(), [0, 1], progress=0.75) == pytest.approx([1])
    assert paid(new(), [0, 1], progress=1) == [0]


@pytest.mark.parametrize("shown", ["discrete", "continuous", "pixels"])
def test_noise_is_not_new_and_a_higher_rung_is(shown):
    task = toy(Ladder, tuple("abc"), options={"shown": shown}, samples=2000)

    def climb(carry, step):
        return carry, step.time % 3

    idle, climbing = (
        sum(one.shaping.item() > 0 for one in transitions(task, actor, 1, Novelty(task, 1)))
        for actor in (always(1), climb)
    )
    assert idle <= 5 < 10 <= climbing


@pytest.mark.slow
def test_it_finds_a_reward_that_the_unguided_arm_never_does():
    task = toy(Ladder, tuple("abc"), options={"shown": "discrete"})
    plain, novel = (
        [run_arm(task, arm, PPO.usual(40_000), seed).test(5)["return"].mean() for seed in range(3)]
        for arm in (Arm(), Arm(novelty=1))
    )
    assert np.mean(plain) < 0.5 < np.mean(novel)


@pytest.mark.parametrize("task", [hall_task(), toy(PureSigns)], ids=["host", "jax"])
def test_its_counts_outlive_a_kill_and_stay_inside_a_jitted_rollout(task, tmp_path):
    learner = PPO.usual(512, {"width": 8, "layers": 1}, num_envs=4, num_steps=32, epochs=1)
    host = HostRollouts.collect if task.env.backend != "jax" else None
    with mock.patch.object(HostRollouts, "collect", host):
        curve = killed_and_resumed(partial(run_arm, task, Arm(novelty=1), learner), tmp_path).curve
    assert (curve["shaped_return"] > curve["return"]).any()


def test_a_users_trainer_is_paid_it_and_its_copies_share_their_counts():
    rewards = []

    def trainer(env, seed, steps):
        for copy in (env, env.spawn()):
            copy.reset()
            rewards.append([copy.step(LEFT)[1] for _ in range(60)])
        return lambda _: LEFT

    run_arm(hall_task(), Arm(novelty=1), OwnTrainer(1000, trainer))
    first, second = ([reward for reward in own if reward] for own in rewards)
    assert 2 <= len(first) <= 4
    assert second[-1] == pytest.approx(first[-1] / 2**0.5)


def test_only_an_arm_with_no_guide_has_it():
    with pytest.raises(GuiderailError, match="only for `guide: none`"):
        Arm("scripted", novelty=1)
