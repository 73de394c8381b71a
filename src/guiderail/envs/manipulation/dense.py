"""Dense rewards for the unguided arm, from 0 to 1.

The first three are ManiSkill's `normalized_dense`. RLBench has none for its tasks, so they get
PickCube's shape.
"""

import math

import numpy as np

from guiderail.envs.manipulation.backends.scene import Sight
from guiderail.envs.manipulation.geometry import Array, Pose, X, Z, length


def _nearness(gap: Array, sharpness: float = 5) -> float:
    return 1 - math.tanh(sharpness * length(gap))


def dense_reward(task: str, sight: Sight, first: Sight) -> float:
    if sight.success:
        return 1
    if task == "stack_cube":
        return _stacking(sight) / 8
    if task == "peg_insert":
        return _inserting(sight) / 10
    thing, *targets = sight.things.values()
    gap = (targets[0].p if targets else first.things["lid"].p + 0.15 * Z) - thing.p
    reward = _nearness(thing.p - sight.tool.p) + sight.held * (1 + _nearness(gap))
    return (reward + (length(gap) <= 0.025) * _nearness(sight.speeds)) / 5


def _stacking(sight: Sight) -> float:
    top, base = sight.things.values()
    gap = base.p + 0.04 * Z - top.p
    if length(gap[:2]) <= 0.02 * math.sqrt(2) + 0.005 and abs(gap[2]) <= 0.005:
        released = float(sight.gripper.sum()) / 0.08 if sight.held else 1
        return 6 + (released + 1 - math.tanh(10 * sight.drift[0] + sight.drift[1])) / 2
    return 4 + _nearness(gap) if sight.held else 2 * _nearness(top.p - sight.tool.p)


def _inserting(sight: Sight) -> float:
    peg, hole = sight.things.values()
    reaching = _nearness(peg.point(-0.06 * X) - sight.tool.p, 4)
    if sight.pinch > 20:
        return reaching
    tip, middle = (hole.relative(Pose(point)).p for point in (peg.point(0.1 * X), peg.p))
    off_axis = np.array([length(tip[1:]), length(middle[1:])])
    lining_up = 1 - math.tanh(0.5 * off_axis.sum() + 4.5 * off_axis.max())
    return reaching + 1 + 3 * lining_up + 5 * _nearness(tip) * bool(off_axis.max() < 0.01)
