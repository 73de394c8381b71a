"""What shaping pays, with known values."""

import numpy as np
import pytest

from guiderail.guidance import Potential
from support import hall
from support.scripted import LEFT, RIGHT, guided, step_of

SHAPING = ["subgoals", "preferences", "formula"]


def rewards(env, actions):
    return np.array([env.step(action)[1] for action in actions])


def test_a_potential_is_kept_when_time_runs_out_and_is_zero_when_the_task_ends():
    """The rows go on, run out of time, end, and lose a life."""
    potential, start = Potential(float, strength=2, gamma=0.5), step_of([0.25] * 4, first=True)
    ends = {"truncated": [0, 1, 0, 0], "terminated": [0, 0, 1, 1], "active": [1, 0, 0, 1]}
    state = potential.begin(potential.init(start), start, None)
    _, paid = potential.reward(state, start, step_of([1] * 4, **ends))
    assert paid.tolist() == [2 * (0.5 * 1 - 0.25)] * 2 + [2 * -0.25] * 2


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
