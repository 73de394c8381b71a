"""The adapter for RLBench. It follows RLBench's source at 02720bb, and is tested only on a mock."""

import atexit
import math
from functools import cache
from typing import Any, ClassVar

import numpy as np
from pyrep.objects.dummy import Dummy
from pyrep.objects.shape import Shape
from rlbench import tasks
from rlbench.action_modes.action_mode import MoveArmThenGripper
from rlbench.action_modes.arm_action_modes import EndEffectorPoseViaIK, RelativeFrame
from rlbench.action_modes.gripper_action_modes import Discrete
from rlbench.backend import task as task_base
from rlbench.backend.exceptions import InvalidActionError
from rlbench.backend.spawn_boundary import SpawnBoundary
from rlbench.environment import Environment
from rlbench.observation_config import ObservationConfig

from guiderail.envs.manipulation.backends.scene import LOOSE, Sight, box_is_put
from guiderail.envs.manipulation.geometry import Array, Pose, Z, length, turn_by
from guiderail.envs.manipulation.tasks import Offset, Task

METRES, RADIANS = 0.1, 0.3  # for a command of 1
MAX_PHYSICS_STEPS = 50
MIN_NEWTONS = 0.02
OTHER_GROCERIES = (
    *("crackers", "strawberry_jello", "soup", "tuna"),
    *("spam", "coffee", "mustard", "sugar"),
)


def _pose(numbers: Array) -> Pose:
    x, y, z, w = map(float, numbers[3:])
    return Pose(np.array(numbers[:3], float), (w, x, y, z))


def _numbers(pose: Pose) -> list[float]:
    return [*pose.p, *pose.q[1:], pose.q[0]]


class _OutOfTimeError(Exception):
    pass


class _CountedScene:
    def __init__(self, scene: Any) -> None:
        self.robot, self._scene, self._steps = scene.robot, scene, 0

    def step(self) -> None:
        if self._steps == MAX_PHYSICS_STEPS:
            raise _OutOfTimeError
        self._steps += 1
        self._scene.step()


class _BoundedMove(EndEffectorPoseViaIK):  # type: ignore[misc]
    """RLBench's own waits for ever on an arm that trembles against an obstacle."""

    def action(self, scene: Any, action: Array) -> None:
        try:
            super().action(_CountedScene(scene), action)
        except _OutOfTimeError:
            return


@cache
def _environment() -> Any:
    """CoppeliaSim starts once in a process, and holds one task at a time."""
    obs_config = ObservationConfig(gripper_touch_forces=True)
    obs_config.set_all_low_dim(True)
    obs_config.set_all_high_dim(False)
    move = _BoundedMove(absolute_mode=False, frame=RelativeFrame.WORLD, collision_checking=False)
    grip = Discrete(attach_grasped_objects=True, detach_before_open=True)
    environment = Environment(MoveArmThenGripper(move, grip), obs_config=obs_config, headless=True)
    environment.launch()
    atexit.register(environment.shutdown)
    return environment


class RlbenchScene:
    TASK: ClassVar[Any]
    VARIATION: ClassVar[int] = 0
    THINGS: ClassVar[dict[str, tuple[Any, str]]]  # each one's class and name in CoppeliaSim
    OBSTACLE: ClassVar[str | None] = None

    def __init__(self, task: Task) -> None:
        self._task = _environment().get_task(self.TASK)
        self._task.set_variation(self.VARIATION)
        self._robot = self._task._scene.robot
        self._things = {thing: kind(name) for thing, (kind, name) in self.THINGS.items()}
        self._obstacle = Shape(self.OBSTACLE) if self.OBSTACLE else None
        self.stand_off = task.stand_off
        self.shoulder: Array = np.array([-0.270, -0.006, 1.080])

    def reset(self, seed: int) -> Sight:
        np.random.seed(seed)  # RLBench places things with NumPy's global generator
        self._task.reset()
        self.arrange()
        return self._look(self._task.get_observation(), paid=0)

    def step(self, command: Array) -> Sight:
        change = Pose(METRES * command[:3], turn_by(RADIANS * command[3:6]))
        try:
            obs, paid, _ = self._task.step(np.array([*_numbers(change), command[6] > 0]))
        except InvalidActionError:
            return self._look(self._task.get_observation(), paid=0)._replace(unreachable=True)
        return self._look(obs, paid)

    def _look(self, obs: Any, paid: float) -> Sight:
        things = {name: _pose(thing.get_pose()) for name, thing in self._things.items()}
        speeds = np.array(obs.joint_velocities, float)
        touches = self._obstacle is not None and self._robot.arm.check_arm_collision(self._obstacle)
        return Sight(
            tool=_pose(obs.gripper_pose),
            gripper=np.array([obs.gripper_open], float),
            speeds=speeds,
            things=things,
            pinch=0 if self.holds(obs) else LOOSE,
            success=self.succeeded(things, speeds, paid),
            collided=bool(touches),
            paid=float(paid),
        )

    def arrange(self) -> None:
        """After RLBench has placed things."""

    def holds(self, obs: Any) -> bool:
        return bool(self._robot.gripper.get_grasped_objects())

    def succeeded(self, things: dict[str, Pose], speeds: Array, paid: float) -> bool:
        return bool(paid > 0)


class TakeLid(RlbenchScene):
    TASK = tasks.TakeLidOffSaucepan
    THINGS: ClassVar = {"lid": (Shape, "saucepan_lid_grasp_point")}


class OpenDrawer(RlbenchScene):
    TASK = tasks.OpenDrawer
    VARIATION = 1  # the middle drawer
    THINGS: ClassVar = {"handle": (Dummy, "waypoint_anchor_middle"), "goal": (Dummy, "waypoint2")}
    OBSTACLE = "drawer_frame"

    def holds(self, obs: Any) -> bool:
        """A drawer is never attached to the hand."""
        return min(map(length, np.reshape(obs.gripper_touch_forces, (2, 3)))) > MIN_NEWTONS


class _OneBox(task_base.Task):  # type: ignore[misc]
    """RLBench's scene of groceries and a cupboard, with one box left in it.

    RLBench places it as it does its own task: anywhere that the arm can reach every waypoint.
    """

    def __init__(self, pyrep: Any, robot: Any) -> None:
        super().__init__(pyrep, robot, name="put_groceries_in_cupboard")

    def init_task(self) -> None:
        for name in OTHER_GROCERIES:
            Shape(name).remove()
        self._box, self._table = Shape("chocolate_jello"), SpawnBoundary([Shape("workspace")])
        self.register_graspable_objects([self._box])

    def init_episode(self, index: int) -> list[str]:
        self._table.clear()
        self._table.sample(self._box)
        Dummy("waypoint1").set_pose(Dummy("chocolate_jello_grasp_point").get_pose())
        return ["put the box in the cupboard"]

    def variation_count(self) -> int:
        return 1

    def boundary_root(self) -> Any:
        return Shape("boundary_root")

    def base_rotation_bounds(self) -> tuple[Offset, Offset]:
        return (0, 0, -1), (0, 0, 1)

    def success(self) -> tuple[bool, bool]:
        """With no conditions, RLBench would call every step a success."""
        return False, False


class PutBox(RlbenchScene):
    TASK = _OneBox
    THINGS: ClassVar = {"box": (Shape, "chocolate_jello"), "shelf": (Dummy, "waypoint4")}
    OBSTACLE = "cupboard"

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.stand_off = float(np.abs(self._things["box"].get_bounding_box()).max())

    def arrange(self) -> None:
        """The cupboard stays as far to the side as it was placed, and is squared up."""
        box, cupboard = self._things["box"], Shape("cupboard")
        x, y = 2 * np.random.normal(0.05, 0.05, 2).clip(-0.05, 0.05) + (0.2, 0)
        yaw = turn_by(np.random.uniform(-math.pi / 6, 0) * Z)
        box.set_pose(_numbers(Pose(np.array([x, y, box.get_pose()[2]]), yaw)))
        x, y, z = cupboard.get_pose()[:3]
        cupboard.set_pose([np.clip(x, 0.58, 0.62), y, z - 0.1, 0, 0, 1, 0])

    def succeeded(self, things: dict[str, Pose], speeds: Array, paid: float) -> bool:
        return box_is_put(things["box"], things["shelf"], speeds)


SCENES = {"take_lid": TakeLid, "open_drawer": OpenDrawer, "put_box": PutBox}
