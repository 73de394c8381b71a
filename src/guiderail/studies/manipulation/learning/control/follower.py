"""The base controller. It chases a waypoint, gates the gripper, and pays for nearing the goal.

Nothing here changes in place, so a mode can be tried without being taken.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from guiderail.envs.manipulation.backends.scene import Sight
from guiderail.envs.manipulation.geometry import Array, Pose, Z, length, turn_between
from guiderail.envs.manipulation.tasks import Problem
from guiderail.studies.manipulation.guidance.plan import Grasp, Move, Step, Transport
from guiderail.studies.manipulation.learning.control.goals import Goal, goal_of

OPEN, CLOSED = 1.0, -1.0
LIFT = 0.1
ON_AXIS = 0.01  # how near a tip must be to the line of its insertion


class Near(NamedTuple):
    distance: float
    depth: float  # still to go along the approach
    turn: float  # the sine of half the angle


class Gains(NamedTuple):
    per_metre: float
    per_radian: float
    lifted: float  # when a pick is done
    pick_gate: Near
    transport_gate: Near
    finish: Near  # where the plan alone closes the gripper


# SAPIEN's arm is on its way when a step ends, and RLBench's has arrived.
SAPIEN = Gains(5, -5, 0.04, Near(0.05, 0.03, 0.25), Near(0.05, 0.05, 0.1), Near(0.03, 0.01, 0.1))
RLBENCH = Gains(
    10, 1 / 0.3, 0.05, Near(0.05, 0.05, 0.25), Near(0.08, 0.05, 0.25), Near(0.05, 0.02, 0.1)
)


class Aim(NamedTuple):
    """What stays fixed while a step of the plan is followed."""

    step: Step
    mode: Grasp | Move
    goal: Goal
    start: Array  # where the goal was at first
    lift: Array


class Cue(NamedTuple):
    """What the controller makes of one sight."""

    aim: Aim
    goal: Pose
    gate: bool  # open
    done: bool
    motion: Array  # the six numbers of the base command
    forced: float | None  # the gripper, unless it is left to the policy
    scripted: float  # the gripper, for the plan alone
    reward: float


@dataclass(frozen=True)
class Follower:
    problem: Problem
    stand_off: float

    @property
    def rlbench(self) -> bool:
        return self.problem.backend == "rlbench"

    def begin(self, step: Step, mode: Grasp | Move, sight: Sight) -> Cue:
        task = self.problem.facts
        goal = goal_of(task, mode, sight.tool, sight.things)
        lift = sight.things[task.graspable].axis(np.array(task.lift)) if task.lift else Z
        start = sight.things[goal.anchor].point(goal.pose.p)
        return self.follow(Aim(step, mode, goal, start, lift), sight, gate=False)

    def follow(self, aim: Aim, sight: Sight, gate: bool) -> Cue:
        gains, anchor = RLBENCH if self.rlbench else SAPIEN, sight.things[aim.goal.anchor]
        goal, tool, held = anchor.carry(aim.goal.pose), sight.tool, sight.held
        turn = turn_between(tool.q, goal.q)
        askew, approach = math.sin(length(turn) / 2), goal.axis(Z)

        def near(point: Array, limits: Near) -> bool:
            gap = point - tool.p
            close = askew < limits.turn and length(gap) < limits.distance
            return close and bool(gap @ approach < limits.depth)

        distance = length(goal.p - tool.p)
        miss = math.tanh(5 * distance if self.rlbench else 10 * distance + askew)
        if isinstance(aim.step, Transport):
            entry = anchor.axis(aim.goal.entry)
            lined_up, done = goal.p - self.stand_off * entry, False
            if aim.step.style == "insert":
                gap = self._tip_to_target(aim, sight)
                gate = gate or length(gap - gap @ entry * entry) < ON_AXIS
                miss = math.tanh(5 * length(gap))
            else:
                gate = gate or near(lined_up, gains.transport_gate)
            waypoint = goal.p if gate else lined_up
            forced: float | None = CLOSED
            if aim.step.style == "place" and not self.problem.facts.from_rlbench:
                forced = OPEN if not held else None if gate else CLOSED
            scripted = OPEN
            reward = -miss if self.rlbench and not held else 2 - 2 * miss
        else:
            risen = float((goal.p - aim.start) @ aim.lift)
            waypoint = goal.p + held * (LIFT - risen * self.rlbench) * aim.lift
            gate = gate or near(goal.p if self.rlbench else waypoint, gains.pick_gate)
            forced = CLOSED if held else None if gate else OPEN
            scripted = CLOSED if near(goal.p, gains.finish) else OPEN
            done, reward = risen > gains.lifted, -miss

        speed = length(sight.speeds)
        reward -= 0.25 * math.tanh(speed / math.pi) if self.rlbench else math.tanh(3 * speed)
        motion = np.concatenate([gains.per_metre * (waypoint - tool.p), gains.per_radian * turn])
        return Cue(aim, goal, gate, done, motion.clip(-1, 1), forced, forced or scripted, reward)

    def _tip_to_target(self, aim: Aim, sight: Sight) -> Array:
        task, frames = self.problem.facts, sight.things
        assert isinstance(aim.mode, Move)
        if task.tip:
            tip = frames[task.graspable].point(np.array(task.tip))
        else:
            tip = aim.mode.object_point.within(frames)
        return aim.mode.target_point.within(frames) - tip
