"""A trainer's policy that has a memory."""

from functools import partial

import pytest

from guiderail.experiment import Arm, OwnTrainer, run_arm
from support.toys import Signs, toy


class Counts:
    """It notes how many steps it has taken since it was last reset."""

    def __init__(self, counts):
        self.counts, self.steps = counts, 99

    def reset(self):
        self.steps = 0

    def act(self, observation, greedy=True):
        self.counts.append(self.steps)
        self.steps += 1
        return 0

    __call__ = act


def told_of_starts(counts):
    def policy(state, episode_start):  # a first argument is the observation, whatever its name
        counts.append(0 if episode_start[0] else counts[-1] + 1)
        return 0

    return policy


def recurrent(counts):
    def predict(observation, state=None, episode_start=None, deterministic=False):
        assert episode_start.tolist() == [state is None]
        counts.append(state or 0)
        return 0, counts[-1] + 1

    return partial(predict, deterministic=True)


@pytest.mark.parametrize(
    "make",
    [
        Counts,
        lambda counts: Counts(counts).act,
        lambda counts: partial(Counts(counts).act, greedy=False),
        told_of_starts,
        recurrent,
    ],
)
def test_a_policy_learns_where_each_test_episode_begins(make):
    counts, task = [], toy(Signs, options={"length": 3})

    def trainer(env, seed, steps):
        env.reset()
        for _ in range(steps):
            env.step(0)
        return make(counts)

    run_arm(task, Arm(), OwnTrainer(3, trainer)).test(episodes=2)
    assert counts == [0, 1, 2, 0, 1, 2]
