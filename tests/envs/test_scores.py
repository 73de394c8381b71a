"""What an episode is judged by: its recorded score, and its flag of success."""

from itertools import islice
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from guiderail.studies.gymnasium.success import Signs, with_success
from gymnasium import spaces
from gymnasium.wrappers import ClipReward, RecordEpisodeStatistics, TimeLimit, TransformReward
from stable_baselines3.common.atari_wrappers import ClipRewardEnv, EpisodicLifeEnv
from stable_baselines3.common.monitor import Monitor

from guiderail import GuiderailError
from guiderail.envs import random_steps
from guiderail.envs.adapters.contract import doubts
from guiderail.rl import learn_with, play
from support.given import always, opened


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
    with opened(make, max_episode_steps=limit) as env:
        rows = play(always(1), env, seed=0, episodes=3)
        assert (rows["return"].tolist(), rows["reward_sum"].tolist()) == ([score] * 3, [paid] * 3)
        assert doubts(env) == []


def test_a_recorder_that_changes_nothing_is_not_named():
    with opened(lambda: Monitor(clipped(Arcade()))) as env:
        assert play(always(1), env, seed=0, episodes=1).to_dict("records") == [
            {"episode": 0, "return": 12, "steps": 12}
        ]


def test_a_score_that_only_some_episodes_have_is_refused():
    with opened(lambda: Scores(False)) as env, pytest.raises(GuiderailError, match="with none"):
        list(islice(random_steps(env), 200))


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

    with opened(with_lives) as env:
        curve = learn_with(trainer, env, seed=0, steps=20)[1]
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
def test_success_counts_at_any_step_unless_the_flag_begins_true(tmp_path, flags, rule, success):
    with opened(lambda: Flags(flags)) as env:
        signs = Signs()
        for _ in islice(random_steps(env), 20):
            signs.look(env)
        signs.usual(needed=True).save(tmp_path)
        rows = with_success(
            lambda **flag: play(always(0), env, seed=0, episodes=2, **flag), rule, tmp_path
        )
    assert rows["success"].tolist() == [success] * 2
