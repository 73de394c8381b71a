"""What every backend gives: a scene to reset and step, and the sight of it."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from guiderail.envs.manipulation.geometry import Array, Pose, Z, length

HELD_DEGREES, LOOSE = 85.0, 180.0


class Sight(NamedTuple):
    tool: Pose  # between the fingertips: z is the approach, and y the closing line
    gripper: Array  # two fingers' positions or, in RLBench, whether it is open
    speeds: Array  # of the seven arm joints
    things: Mapping[str, Pose]
    pinch: float  # degrees by which the worse finger's force is off its line, or LOOSE
    success: bool
    collided: bool = False  # the robot touches the cabinet or the cupboard
    unreachable: bool = False  # RLBench found no way to the commanded pose
    paid: float = 0  # RLBench's own reward
    drift: tuple[float, float] = (0, 0)  # the object's linear and angular speed, in StackCube

    @property
    def held(self) -> bool:
        return self.pinch <= HELD_DEGREES


class Scene(Protocol):
    """A command is a translation, a rotation and the gripper (+1 open), each from -1 to 1."""

    stand_off: float
    shoulder: Array

    def reset(self, seed: int) -> Sight: ...
    def step(self, command: Array) -> Sight: ...


def box_is_put(box: Pose, shelf: Pose, speeds: Array) -> bool:
    """PutBox's test of success, which is not RLBench's own: the box need not be released."""
    distance, lean = length((box.p - shelf.p) * (1, 1, 2)), 1 - box.axis(Z)[2]
    near, upright = (min(1, max(0, 1 - off / 0.3)) for off in (distance - 0.01, lean - 0.005))
    return bool(near * upright > 0.85 and abs(speeds).max() < 0.3)
