"""How much of a plan is right, taking the scripted plan's working modes as the known answer."""

import math
from statistics import fmean

from guiderail.envs.manipulation.geometry import (
    WORLD,
    Pose,
    Z,
    length,
    product,
    turn_between,
    turn_by,
)
from guiderail.envs.manipulation.tasks import TASKS
from guiderail.studies.manipulation.guidance.plan import Plan, at_rest
from guiderail.studies.manipulation.guidance.scripted import scripted_plan
from guiderail.studies.manipulation.learning.control.goals import (
    HALF_TURN,
    POINTING_DOWN,
    Goal,
    goal_of,
)

METRES, RADIANS = 0.015, math.radians(10)


def agreement(task: str, plan: Plan | None) -> float:
    """The share of steps in which some mode sends the tool where the known one does."""
    return fmean(steps_right(task, plan))


def steps_right(task: str, plan: Plan | None) -> list[bool]:
    steps = plan.steps if plan else ()
    facts, known = TASKS[task], scripted_plan(task)
    frames, tool = at_rest(facts), Pose(WORLD.p, POINTING_DOWN)
    # At rest an object lines up with its target, and a plan that never turns it would look right.
    askew = turn_by(min(facts.things[facts.graspable].spread, math.pi / 6) * Z)
    frames[facts.graspable] = Pose(WORLD.p, askew).carry(frames[facts.graspable])
    right = []
    for given, wanted in zip(steps, known.steps, strict=False):
        goal = goal_of(facts, wanted.modes[0], tool, frames)
        right += [any(_same_goal(goal_of(facts, m, tool, frames), goal) for m in given.modes)]
        tool = frames[goal.anchor].carry(goal.pose)  # a transport is judged from the known grasp
    return right + [False] * abs(len(steps) - len(known.steps))


def _same_goal(given: Goal, wanted: Goal) -> bool:
    either_way = given.pose.q, product(given.pose.q, HALF_TURN)  # the fingers are alike
    return (
        length(given.pose.p - wanted.pose.p) <= METRES
        and min(length(turn_between(q, wanted.pose.q)) for q in either_way) <= RADIANS
        and (not wanted.entry.any() or length(given.entry - wanted.entry) <= RADIANS)
    )
