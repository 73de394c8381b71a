"""From one mode of a plan's step to a goal pose for the tool, fixed to the step's anchor."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from guiderail.envs.manipulation.geometry import (
    UNTURNED,
    Array,
    Pose,
    Quaternion,
    X,
    Y,
    Z,
    inverse,
    product,
    rotate,
    turn_by,
)
from guiderail.envs.manipulation.tasks import Task
from guiderail.studies.manipulation.guidance.plan import Frames, Grasp, Move, unit

POINTING_DOWN, HALF_TURN = turn_by(math.pi * X), turn_by(math.pi * Z)


class Goal(NamedTuple):
    anchor: str
    pose: Pose  # in the anchor's frame
    entry: Array  # a unit vector in that frame, or zero


def goal_of(task: Task, mode: Grasp | Move, tool: Pose, frames: Frames) -> Goal:
    """On RLBench's tasks, an axis takes whichever sign needs the smaller turn."""
    entry: Array = np.zeros(3)
    if isinstance(mode, Grasp):
        anchor, pose = task.graspable, _grasping(task, mode, tool, frames)
    else:
        turn = _turn(task, mode, tool, frames)
        reach = rotate(turn, tool.p - mode.object_point.within(frames))
        pose = Pose(mode.target_point.within(frames) + reach, product(turn, tool.q))
        anchor, entry = str(task.target), mode.entry.within(frames) if mode.entry else entry
    if np.dot(pose.q, tool.q) < 0:  # the same rotation, but a network sees the numbers
        pose = Pose(pose.p, product((-1, 0, 0, 0), pose.q))
    return Goal(anchor, frames[anchor].relative(pose), rotate(inverse(frames[anchor].q), entry))


def _grasping(task: Task, mode: Grasp, tool: Pose, frames: Frames) -> Pose:
    turn = _taking([Z, Y], [mode.approach.within(frames), mode.closing.within(frames)])
    if task.from_rlbench and rotate(turn, X) @ tool.axis(X) < 0:
        turn = product(turn, HALF_TURN)
    return Pose(mode.point.within(frames), turn)


def _turn(task: Task, mode: Move, tool: Pose, frames: Frames) -> Quaternion:
    if not mode.align:
        return UNTURNED if mode.orientation == "keep" else product(POINTING_DOWN, inverse(tool.q))
    now = [frames[task.graspable].axis(unit(pair.object_axis)) for pair in mode.align]
    wanted = [pair.to.within(frames) for pair in mode.align]
    if task.from_rlbench:
        wanted = [-to if to @ axis < 0 else to for axis, to in zip(now, wanted, strict=True)]
    return _taking(now, wanted)


def _taking(axes: list[Array], onto: list[Array]) -> Quaternion:
    """The first axis goes exactly, and the second as near as it can."""
    rotation, *_ = Rotation.align_vectors(onto, axes, weights=[np.inf, 1])
    w, x, y, z = rotation.as_quat(scalar_first=True).tolist()
    return w, x, y, z
