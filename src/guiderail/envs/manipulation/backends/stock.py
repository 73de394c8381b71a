"""ManiSkill's own tasks: PickCube, StackCube, and an easier PegInsertionSide."""

import math
from typing import Any

import torch

# Before ManiSkill, so that it is the one that imports SAPIEN.
from guiderail.envs.manipulation.backends.headless import sapien

# isort: split
from mani_skill.envs.tasks.tabletop import peg_insertion_side, pick_cube, stack_cube
from mani_skill.utils import structs
from mani_skill.utils.building import actors
from mani_skill.utils.scene_builder.table import TableSceneBuilder

from guiderail.envs.manipulation.backends.arm import body_of, pose_of
from guiderail.envs.manipulation.backends.maniskill import ManiSkillScene
from guiderail.envs.manipulation.backends.scene import Sight
from guiderail.envs.manipulation.geometry import Pose, X, Z, length, turn_by

CUBE_SIDE = 0.04
PEG_HALF_LENGTH, PEG_RADIUS, HOLE_RADIUS = 0.1, 0.02, 0.023
HOLE_WANDER = 0.04
PEG_COLOUR = (0.9, 0.4, 0.3, 1)


class PickCube(ManiSkillScene):
    ENV = pick_cube.PickCubeEnv

    def find_bodies(self) -> None:
        self.grasped, self._goal = body_of(self.env.cube), body_of(self.env.goal_site)

    def things(self) -> dict[str, Pose]:
        goal = Pose(pose_of(self._goal).p)
        return {"cube": pose_of(self.grasped), "goal": goal}

    def judged(self, sight: Sight) -> Sight:
        placed = length(sight.things["cube"].p - sight.things["goal"].p) <= 0.025
        return sight._replace(success=placed and bool(abs(sight.speeds).max() <= 0.2))


class StackCube(ManiSkillScene):
    ENV = stack_cube.StackCubeEnv

    def find_bodies(self) -> None:
        self.grasped, self._base = body_of(self.env.cubeA), body_of(self.env.cubeB)

    def things(self) -> dict[str, Pose]:
        return {"cube_a": pose_of(self.grasped), "cube_b": pose_of(self._base)}

    def judged(self, sight: Sight) -> Sight:
        drift = length(self.grasped.linear_velocity), length(self.grasped.angular_velocity)
        x, y, z = sight.things["cube_a"].p - sight.things["cube_b"].p
        stacked = (
            math.hypot(x, y) <= CUBE_SIDE / math.sqrt(2) + 0.005 and abs(z - CUBE_SIDE) <= 0.005
        )
        still = drift[0] <= 0.01 and drift[1] <= 0.5
        return sight._replace(success=bool(stacked and still and not sight.held), drift=drift)


class _EasierPegEnv(peg_insertion_side.PegInsertionSideEnv):  # type: ignore[misc]
    """One size of peg, within 30 degrees of pointing at the block.

    ManiSkill moves the hole within its block by rebuilding the scene, which costs as much as an
    episode. Here the whole block moves by as much, so the hole lies where it would.
    """

    def _load_scene(self, options: dict[str, Any]) -> None:
        self.table_scene = TableSceneBuilder(self)
        self.table_scene.build()
        half_sizes, aside = [PEG_HALF_LENGTH, PEG_RADIUS, PEG_RADIUS], sapien.Pose(Z)
        self.peg = actors.build_box(self.scene, half_sizes, PEG_COLOUR, "peg", initial_pose=aside)
        block = peg_insertion_side._build_box_with_hole(
            self.scene, HOLE_RADIUS, PEG_HALF_LENGTH, PEG_HALF_LENGTH
        )
        self.box = block.set_initial_pose(sapien.Pose(2 * Z)).build_kinematic("block")
        # What the parent's reset, test of success and reward read.
        self.peg_half_sizes = torch.tensor([half_sizes])
        self.box_hole_radii = torch.tensor([HOLE_RADIUS])
        self.peg_head_offsets = structs.Pose.create_from_pq(PEG_HALF_LENGTH * X)
        self.box_hole_offsets = structs.Pose.create_from_pq(0 * X)

    def _initialize_episode(self, env_idx: torch.Tensor, options: dict[str, Any]) -> None:
        super()._initialize_episode(env_idx, options)
        y, z, yaw = self._episode_rng.uniform(-1, 1, 3) * (HOLE_WANDER, HOLE_WANDER, math.pi / 6)
        self.box.set_pose(self.box.pose.sp * sapien.Pose([0, y, z]))
        self.peg.set_pose(sapien.Pose(self.peg.pose.sp.p, turn_by((math.pi / 2 + yaw) * Z)))


class PegInsert(ManiSkillScene):
    ENV = _EasierPegEnv
    ROBOT = "panda_wristcam"

    def find_bodies(self) -> None:
        self.grasped, self._block = body_of(self.env.peg), body_of(self.env.box)

    def things(self) -> dict[str, Pose]:
        return {"peg": pose_of(self.grasped), "hole": pose_of(self._block)}

    def judged(self, sight: Sight) -> Sight:
        tip = Pose(sight.things["peg"].point(PEG_HALF_LENGTH * X))
        x, y, z = sight.things["hole"].relative(tip).p
        return sight._replace(success=bool(x >= -0.015 and max(abs(y), abs(z)) <= HOLE_RADIUS))


SCENES = {"pick_cube": PickCube, "stack_cube": StackCube, "peg_insert": PegInsert}
