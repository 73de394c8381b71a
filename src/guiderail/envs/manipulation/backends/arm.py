"""ManiSkill's `pd_ee_delta_pose` step for the Panda, made on SAPIEN directly.

ManiSkill's own step spends most of its time on tensors of one row. This one uses private names
of ManiSkill, whose version is pinned, and a test holds the two together.
"""

import math
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from guiderail.envs.manipulation.backends.headless import sapien
from guiderail.envs.manipulation.backends.scene import LOOSE
from guiderail.envs.manipulation.geometry import Array, Pose, X, Y, Z, length, product, turn_by

PHYSICS_STEPS, PHYSICS_SECONDS = 5, 0.01
METRES, RADIANS = 0.1, -0.1  # for a command of 1; ManiSkill's rotation does have that sign
FINGER_MIDDLE, FINGER_RANGE = 0.015, 0.025
MIN_NEWTONS = 0.5
SHOULDER_HEIGHT = 0.333


def pose_of(body: Any) -> Pose:
    placed = body.entity_pose
    w, x, y, z = placed.q.tolist()
    return Pose(placed.p.astype(float), (w, x, y, z))


def body_of(actor: Any) -> Any:
    """SAPIEN's rigid body inside one of ManiSkill's actors or links."""
    return actor._bodies[0]


class Arm:
    def __init__(self, env: Any) -> None:
        agent = env.agent
        self._physics, self._robot = env.scene.px, agent.robot._objs[0]
        self._tool, self._links = body_of(agent.tcp), set(self._robot.links)
        self._fingers = body_of(agent.finger1_link), body_of(agent.finger2_link)
        self._joints = self._robot.active_joints  # seven, and then the fingers
        self._solver = agent.controller.controllers["arm"].kinematics
        self._solved = self._solver.qmask.numpy().astype(np.int32)
        self._base = pose_of(self._robot.root).p  # it is never turned
        self.shoulder: Array = self._base + SHOULDER_HEIGHT * Z

    @property
    def tool(self) -> Pose:
        return pose_of(self._tool)

    @property
    def fingers(self) -> Array:
        return np.array(self._robot.qpos[7:], float)

    @property
    def speeds(self) -> Array:
        return np.array(self._robot.qvel[:7], float)

    def step(self, command: Array) -> None:
        tool, clipped, now = self.tool, command.clip(-1, 1), self._robot.qpos
        x, y, z = command[3:6] * (RADIANS / max(1, length(command[3:6])))
        turn = product(product(turn_by(x * X), turn_by(y * Y)), turn_by(z * Z))
        target = sapien.Pose(tool.p - self._base + METRES * clipped[:3], product(turn, tool.q))
        # Whole Newton steps reach in two or three what ManiSkill's tenths reach in seventy.
        angles, found, _ = self._solver.pmodel.compute_inverse_kinematics(
            self._solver.end_link_idx, target, now, self._solved, max_iterations=20, dt=1.0
        )
        opening = FINGER_MIDDLE + FINGER_RANGE * clipped[6]
        targets = [*(angles if found else now)[:7].tolist(), opening, opening]
        for joint, angle in zip(self._joints, targets, strict=True):
            joint.set_drive_target(angle)
        for _ in range(PHYSICS_STEPS):
            self._physics.step()

    def feel(self, grasped: Any, obstacles: Container[Any]) -> tuple[float, bool]:
        """The `pinch` on one body, and whether the robot touches any of the others."""
        impulses, collided = {finger: np.zeros(3) for finger in self._fingers}, False
        for contact in self._physics.get_contacts():
            first, second = contact.bodies
            for sign, link, other in ((1, first, second), (-1, second, first)):
                if other is grasped and link in impulses:
                    impulses[link] += sign * _impulse(contact.points)
                elif other in obstacles and link in self._links:
                    collided = collided or bool(_impulse(contact.points).any())
        pairs = zip(impulses.items(), (Y, -Y), strict=True)
        return max(_off_line(finger, impulse, way) for (finger, impulse), way in pairs), collided


def _impulse(points: Sequence[Any]) -> Array:
    return sum((point.impulse for point in points), np.zeros(3))


def _off_line(finger: Any, impulse: Array, opening: Array) -> float:
    if length(impulse) / PHYSICS_SECONDS < MIN_NEWTONS:
        return LOOSE
    cosine = float(pose_of(finger).axis(opening) @ impulse) / length(impulse)
    return math.degrees(math.acos(min(1, max(-1, cosine))))
