"""What an episode is judged by: its recorded score, and its flag of success."""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import ClipReward, RecordEpisodeStatistics, TimeLimit, TransformReward
from stable_baselines3.common.atari_wrappers import ClipRewardEnv, EpisodicLifeEnv
from stable_baselines3.common.monitor import Monitor

from guiderail import GuiderailError
from guiderail.envs.adapters.contract import doubts
from guiderail.envs.adapters.random_play import random_play
from guiderail.experiment import Arm, OwnTrainer, run_arm
from support.given import played
from support.toys import toy


class Arcade(gymnasium.Env):
    """Each step pays 10, and each fourth costs one of three lives."""

    observation_space, action_space = spaces.Discrete(13), spaces.Discrete(2)

    def __init__(self):
        self.ale = SimpleNamespace(lives=lambda: 3 - self.time // 4)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return self.time, 10.0, self.time == 12, False, {}


class Scores(Arcade):
    """It writes a score of its own, in every game or only in one that ends with action 1."""

    def __init__(self, always=True):
        self.always = always

    def step(self, action):
        *outcome, _ = super().step(action)
        writes = outcome[2] and (self.always or action)
        return *outcome, {"episode": {"r": np.float32([7])}} if writes else {}


class EndsEarly(gymnasium.Wrapper):
    def step(self, action):
        time, reward, _, truncated, info = self.env.step(action)
        return time, reward, time == 5, truncated, info


def clipped(env):
    return ClipReward(env, -1, 1)


def with_lives():
    return ClipRewardEnv(EpisodicLifeEnv(Monitor(Arcade())))


@pytest.mark.parametrize(
    ("make", "limit", "score", "paid"),
    [
        (lambda: clipped(RecordEpisodeStatistics(Arcade())), None, 120, 12),
        (lambda: Monitor(clipped(Monitor(Arcade()))), None, 120, 12),
        (lambda: TimeLimit(clipped(Monitor(Arcade())), 3), None, 30, 3),
        (lambda: clipped(RecordEpisodeStatistics(Arcade(), stats_key="game")), 4, 40, 4),
        (lambda: EndsEarly(clipped(Monitor(Arcade()))), None, 50, 5),
        (lambda: TransformReward(Monitor(Arcade()), lambda r: r / 10), None, 120, 12),
        (Scores, None, 7, 120),
        (lambda: Monitor(Scores()), None, 7, 120),
        (with_lives, None, 120, 10),  # the wrapper plays one step after each lost life
        (with_lives, 6, 70, 6),
    ],
)
def test_the_return_is_the_recorded_score_and_the_learner_keeps_its_reward(
    make, limit, score, paid
):
    task = toy(make, max_episode_steps=limit)
    rows = played(task, action=1, episodes=3)
    assert (rows["return"].tolist(), rows["reward_sum"].tolist()) == ([score] * 3, [paid] * 3)
    assert doubts(task.env) == []


def test_a_recorder_that_changes_nothing_is_not_named():
    rows = played(toy(lambda: Monitor(clipped(Arcade()))), action=1, episodes=1)
    assert rows.to_dict("records") == [{"episode": 0, "return": 12, "steps": 12}]


def test_a_score_that_only_some_episodes_have_is_refused():
    with pytest.raises(GuiderailError, match="with none"):
        list(random_play(toy(lambda: Scores(False)).env, 200))


def test_a_learner_sees_each_life_end_and_its_curve_is_of_whole_games():
    ends = []

    def trainer(env, seed, steps):
        env.reset()
        for step in range(1, steps + 1):
            _, reward, terminated, _, _ = env.step(1)
            assert reward == 1
            if terminated:
                ends.append(step)
                env.reset()
        return lambda observation: 1

    curve = run_arm(toy(with_lives), Arm(), OwnTrainer(20, trainer)).curve
    assert (ends, set(curve["return"])) == ([4, 7, 10, 14, 17, 20], {120})


class Flags(Arcade):
    """`flags` has a letter for the reset and for each step. A dash leaves the key out."""

    def __init__(self, flags):
        self.flags = flags

    def info(self):
        return {} if self.flags[self.time] == "-" else {"success": self.flags[self.time] == "y"}

    def reset(self, *, seed=None, options=None):
        return super().reset()[0], self.info()

    def step(self, action):
        self.time += 1
        return 0, 0.0, self.time == len(self.flags) - 1, False, self.info()


@pytest.mark.parametrize(
    ("flags", "rule", "success"),
    [
        ("-nynn", None, 1),
        ("--y--", "success", 1),
        ("nnnnn", None, 0),
        ("ynnnn", None, 0),  # left over at the reset
        ("ynynn", None, 1),
        ("yyyyy", None, 1),
        ("-yynn", None, 0),  # it begins true, so the task is to keep it so
        ("yynyn", "success", 0),
        ("-nynn", "last:success", 0),
        ("-nnny", "last:success", 1),
    ],
)
def test_success_counts_at_any_step_unless_the_flag_begins_true(flags, rule, success):
    rows = played(toy(lambda: Flags(flags), samples=20), success=rule)
    assert rows["success"].tolist() == [success] * 2
