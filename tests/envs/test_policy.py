"""A trainer's policy that has a memory."""

from functools import partial

import pytest

from guiderail.envs.adapters.trainer import Trainer
from guiderail.envs.adapters.user_code import giving
from guiderail.rl import learn_with, play
from support.toys import checked


class Counts:
    """It notes how many steps it has taken since it was last reset."""

    def __init__(self, seen):
        self.seen, self.steps = seen, 99

    def reset(self):
        self.steps = 0

    def act(self, observation, greedy=True):
        self.seen.append(self.steps)
        self.steps += 1
        return 0

    __call__ = act


def told_of_starts(seen):
    def policy(state, episode_start):  # a first argument is the observation, whatever its name
        seen.append(0 if episode_start[0] else seen[-1] + 1)
        return 0

    return policy


def recurrent(seen):
    def predict(observation, state=None, episode_start=None, deterministic=False):
        assert episode_start.tolist() == [state is None]
        seen.append(state or 0)
        return 0, seen[-1] + 1

    return partial(predict, deterministic=True)


@pytest.mark.parametrize(
    "make",
    [
        Counts,
        lambda seen: Counts(seen).act,
        lambda seen: partial(Counts(seen).act, greedy=False),
        told_of_starts,
        recurrent,
    ],
)
def test_a_policy_learns_where_each_test_episode_begins(make):
    seen, env = [], checked("Signs", options={"length": 3})

    def trainer(lent, seed, steps):
        lent.reset()
        for _ in range(steps):
            lent.step(0)
        return make(seen)

    with giving({("trainer", "__main__:trainer"): trainer}):
        player = learn_with(Trainer(function="__main__:trainer"), env, seed=0, steps=3)[0]
    play(player, env, seed=0, episodes=2)
    assert seen == [0, 1, 2, 0, 1, 2]
