"""How much of a plan is right, taking the scripted plan as the known answer."""

import math

from guiderail.studies.manipulation.control.goals import HALF_TURN, POINTING_DOWN, Goal, goal_of
from guiderail.studies.manipulation.geometry import WORLD, Pose, length, product, turn_between
from guiderail.studies.manipulation.plans.plan import Plan, Step, at_rest
from guiderail.studies.manipulation.plans.scripted import scripted_plan
from guiderail.studies.manipulation.tasks import TASKS

METRES, RADIANS = 0.045, math.radians(20)


def agreement(task: str, plan: Plan | None) -> float:
    """The share of steps in which some mode sends the tool where a scripted mode does."""
    if plan is None:
        return 0
    facts, known = TASKS[task], scripted_plan(task)
    frames, tool = at_rest(facts), Pose(WORLD.p, POINTING_DOWN)

    def goals(step: Step) -> list[Goal]:
        return [goal_of(facts, mode, tool, frames) for mode in step.modes]

    right = 0
    for given, wanted in zip(plan.steps, known.steps, strict=False):
        right += any(_alike(one, other) for one in goals(given) for other in goals(wanted))
        first = goals(wanted)[0]  # both plans' transports are judged from the same grasp
        tool = frames[first.anchor].carry(first.pose)
    return right / max(len(plan.steps), len(known.steps))


def _alike(given: Goal, wanted: Goal) -> bool:
    either_way = given.pose.q, product(given.pose.q, HALF_TURN)  # the fingers are alike
    return (
        length(given.pose.p - wanted.pose.p) <= METRES
        and min(length(turn_between(q, wanted.pose.q)) for q in either_way) <= RADIANS
        and (not wanted.entry.any() or length(given.entry - wanted.entry) <= RADIANS)
    )
