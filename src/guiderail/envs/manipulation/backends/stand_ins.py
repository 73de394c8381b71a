"""SAPIEN stand-ins for RLBench's three tasks, with guiderail's sizes. Grasps hold by friction."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch

# Before ManiSkill, so that it is the one that imports SAPIEN.
from guiderail.envs.manipulation.backends.headless import sapien

# isort: split
from mani_skill.envs.sapien_env import BaseEnv
from mani_skill.sensors.camera import CameraConfig
from mani_skill.utils.sapien_utils import look_at
from mani_skill.utils.scene_builder.table import TableSceneBuilder

from guiderail.envs.manipulation.backends.arm import body_of, pose_of
from guiderail.envs.manipulation.backends.maniskill import ManiSkillScene
from guiderail.envs.manipulation.backends.scene import Sight, box_is_put
from guiderail.envs.manipulation.geometry import Pose, X, Y, Z, turn_by

Numbers = Sequence[float] | np.ndarray

WALL = 0.01
WOOD, STEEL, RED = (0.75, 0.6, 0.4, 1), (0.45, 0.5, 0.55, 1), (0.8, 0.1, 0.1, 1)
INWARDS = turn_by(-math.pi / 2 * X)  # puts z along +y, the way into a shell
HANDLE, PULLED = Pose(-0.16 * Y, INWARDS), Pose(-0.36 * Y, INWARDS)
SHELF = Pose(np.array([0, -0.03, -0.06]), INWARDS)
LID_HEIGHT = 0.088  # of the middle of its knob, on the pan


def _add_box(
    builder: Any, size: Numbers, colour: Numbers, at: Numbers = (0, 0, 0), density: float = 400
) -> None:
    shape = {"pose": sapien.Pose(at), "half_size": np.divide(size, 2)}
    builder.add_box_collision(**shape, density=density)
    builder.add_box_visual(**shape, material=sapien.render.RenderMaterial(base_color=colour))


def _add_disc(builder: Any, radius: float, height: float, colour: Numbers, z: float) -> None:
    upright = sapien.Pose(z * Z, turn_by(math.pi / 2 * Y))  # SAPIEN's cylinders lie along x
    shape = {"pose": upright, "radius": radius, "half_length": height / 2}
    builder.add_cylinder_collision(**shape, density=400)
    builder.add_cylinder_visual(**shape, material=sapien.render.RenderMaterial(base_color=colour))


def _add_shell(builder: Any, inside: Numbers) -> None:
    """Five walls, open towards -y."""
    for way in (X, -X, Y, Z, -Z):
        size = np.where(way, WALL, np.add(inside, 2 * WALL * (X + Z)))
        _add_box(builder, size, WOOD, way * np.add(inside, WALL) / 2)


class _TableEnv(BaseEnv):  # type: ignore[misc]
    START: ClassVar[Numbers] = ()  # of the arm, in place of ManiSkill's

    @property
    def _default_human_render_camera_configs(self) -> Any:
        return CameraConfig(
            "render_camera", look_at([0.55, -0.45, 0.6], [-0.2, 0.1, 0.22]), 512, 512, 1
        )

    def _load_agent(self, options: dict[str, Any]) -> None:
        super()._load_agent(options, sapien.Pose([-0.615, 0, 0]))

    def _load_scene(self, options: dict[str, Any]) -> None:
        self.table = TableSceneBuilder(self)
        self.table.build()
        self.furnish()

    def _initialize_episode(self, env_idx: torch.Tensor, options: dict[str, Any]) -> None:
        self.table.initialize(env_idx)
        if len(self.START):
            self.agent.reset(np.array([*self._episode_rng.normal(self.START, 0.02), 0.04, 0.04]))
        self.arrange(self._episode_rng)

    def builder(self) -> Any:
        return self.scene.create_actor_builder().set_initial_pose(sapien.Pose(Z))

    def furnish(self) -> None:
        raise NotImplementedError

    def arrange(self, rng: np.random.RandomState) -> None:
        raise NotImplementedError


class _LidEnv(_TableEnv):
    def furnish(self) -> None:
        pan, lid = self.builder(), self.builder()
        _add_disc(pan, 0.08, 0.06, STEEL, z=0.03)
        _add_disc(lid, 0.085, 0.008, RED, z=-0.024)
        _add_box(lid, (0.025, 0.025, 0.04), WOOD, density=1000)
        self.pan, self.lid = pan.build_kinematic("pan"), lid.build("lid")

    def arrange(self, rng: np.random.RandomState) -> None:
        x, y = rng.uniform(-0.1, 0.1, 2)
        self.pan.set_pose(sapien.Pose([x, y, 0]))
        self.lid.set_pose(sapien.Pose([x, y, LID_HEIGHT]))


class TakeLid(ManiSkillScene):
    ENV = _LidEnv

    def find_bodies(self) -> None:
        self.grasped = body_of(self.env.lid)

    def things(self) -> dict[str, Pose]:
        return {"lid": pose_of(self.grasped)}

    def judged(self, sight: Sight) -> Sight:
        raised = sight.things["lid"].p[2] - LID_HEIGHT
        return sight._replace(success=sight.held and bool(raised > 0.08))


class _DrawerEnv(_TableEnv):
    START = (-0.41, 0.46, -0.01, -2.04, 1.23, 1.32, -0.19)

    def furnish(self) -> None:
        builder = self.scene.create_articulation_builder()
        builder.initial_pose = sapien.Pose(Z)
        shell = builder.create_link_builder()
        shell.set_name("shell")
        _add_shell(shell, (0.24, 0.24, 0.10))
        drawer = builder.create_link_builder(shell)
        drawer.set_name("drawer")
        _add_box(drawer, (0.234, 0.234, 0.094), STEEL, density=100)
        _add_box(drawer, (0.10, 0.015, 0.015), RED, HANDLE.p)
        outwards = sapien.Pose(q=turn_by(-math.pi / 2 * Z))  # a joint slides along its own x
        drawer.set_joint_name("slide")
        drawer.set_joint_properties("prismatic", [[0, 0.22]], outwards, outwards, damping=5)
        self.cabinet = builder.build("cabinet", fix_root_link=True)

    def arrange(self, rng: np.random.RandomState) -> None:
        x, y, yaw = rng.uniform(-1, 1, 3) * (0.05, 0.03, math.pi / 8)
        self.cabinet.set_pose(sapien.Pose([x - 0.1, y + 0.3, 0.25], turn_by(yaw * Z)))
        self.cabinet.set_qpos(np.zeros(1))


class OpenDrawer(ManiSkillScene):
    ENV = _DrawerEnv

    def find_bodies(self) -> None:
        self._shell, self.grasped = map(body_of, self.env.cabinet.links)
        self.obstacles = (self._shell,)

    def things(self) -> dict[str, Pose]:
        return {
            "handle": pose_of(self.grasped).carry(HANDLE),
            "goal": pose_of(self._shell).carry(PULLED),
        }

    def judged(self, sight: Sight) -> Sight:
        return sight._replace(success=bool(self._shell.articulation.qpos[0] > 0.15))


class _BoxEnv(_TableEnv):
    START = (-0.6, 0.23, -0.01, -1.64, 0.63, 1.39, -1.44)  # halfway between the two grasps

    def furnish(self) -> None:
        box, pedestal, cupboard = self.builder(), self.builder(), self.builder()
        _add_box(box, (0.035, 0.07, 0.08), RED)
        _add_box(pedestal, (0.08, 0.10, 0.10), STEEL)
        _add_shell(cupboard, (0.3, 0.2, 0.22))
        self.box, self.pedestal = box.build("box"), pedestal.build_kinematic("pedestal")
        self.cupboard = cupboard.build_kinematic("cupboard")

    def arrange(self, rng: np.random.RandomState) -> None:
        x, y = rng.uniform(-0.03, 0.03, 2) - (0.1, 0.05)
        yaw = turn_by(rng.uniform(-math.pi / 6, 0) * Z)
        self.pedestal.set_pose(sapien.Pose([x, y, 0.05], yaw))
        self.box.set_pose(sapien.Pose([x, y, 0.14], yaw))
        self.cupboard.set_pose(sapien.Pose([rng.uniform(-0.02, 0.02) - 0.1, 0.35, 0.3]))


class PutBox(ManiSkillScene):
    ENV = _BoxEnv

    def find_bodies(self) -> None:
        self.grasped, self._cupboard = body_of(self.env.box), body_of(self.env.cupboard)
        self.obstacles = (self._cupboard,)

    def things(self) -> dict[str, Pose]:
        shelf = pose_of(self._cupboard).carry(SHELF)
        return {"box": pose_of(self.grasped), "shelf": shelf}

    def judged(self, sight: Sight) -> Sight:
        box, shelf = sight.things.values()
        return sight._replace(success=box_is_put(box, shelf, sight.speeds))


SCENES = {"take_lid": TakeLid, "open_drawer": OpenDrawer, "put_box": PutBox}
