"""A scene that ManiSkill builds and resets, and that `Arm` steps."""

from collections.abc import Container
from contextlib import nullcontext
from typing import Any, ClassVar

import numpy as np

from guiderail.envs.manipulation.backends.arm import Arm
from guiderail.envs.manipulation.backends.headless import without_materials
from guiderail.envs.manipulation.backends.scene import LOOSE, Sight
from guiderail.envs.manipulation.geometry import Array, Pose
from guiderail.envs.manipulation.tasks import Task

PICTURE_SIDE = 256


class ManiSkillScene:
    """A task names its environment, and says where its objects are and when it has succeeded."""

    ENV: ClassVar[Any]
    ROBOT: ClassVar[str] = "panda"

    def __init__(self, task: Task, renderer: str | None = None, **options: Any) -> None:
        usual = {"obs_mode": "none", "reward_mode": "none", "render_backend": "none"}
        if renderer:
            options |= {
                "render_backend": renderer,
                "human_render_camera_configs": {"width": PICTURE_SIDE, "height": PICTURE_SIDE},
            }
        with nullcontext() if renderer else without_materials():
            self.env = self.ENV(
                robot_uids=self.ROBOT,
                sim_backend="physx_cpu",
                control_mode="pd_ee_delta_pose",
                reconfiguration_freq=0,
                **usual | options,
            )
        self.arm = Arm(self.env)
        self.stand_off, self.shoulder = task.stand_off, self.arm.shoulder
        self.grasped: Any = None
        self.obstacles: Container[Any] = ()
        self.find_bodies()

    def reset(self, seed: int) -> Sight:
        self.env.reset(seed=seed)
        return self._look(LOOSE, collided=False)  # SAPIEN's contacts are still the last episode's

    def step(self, command: Array) -> Sight:
        self.arm.step(command)
        return self.look()

    def look(self) -> Sight:
        return self._look(*self.arm.feel(self.grasped, self.obstacles))

    def _look(self, pinch: float, collided: bool) -> Sight:
        arm = self.arm
        sight = Sight(arm.tool, arm.fingers, arm.speeds, self.things(), pinch, False, collided)
        return self.judged(sight)

    def picture(self) -> np.ndarray:
        return np.array(self.env.render_rgb_array()[0].cpu().numpy(), np.uint8)

    def find_bodies(self) -> None:
        """Set `grasped`, any `obstacles`, and what `things` needs."""
        raise NotImplementedError

    def things(self) -> dict[str, Pose]:
        raise NotImplementedError

    def judged(self, sight: Sight) -> Sight:
        """With `success` filled in."""
        raise NotImplementedError
