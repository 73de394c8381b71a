"""Plans that need no model: the scripted guide's, and the default that an unguided arm follows.

Where two ways look plausible the script offers both, so that there is a mode to choose. The first
is the one that can work, which only `fidelity` knows.
"""

from guiderail.envs.manipulation.tasks import TASKS
from guiderail.studies.manipulation.guidance.options import DOWN, Options
from guiderail.studies.manipulation.guidance.plan import Plan, Step

ABOVE, SIDE, FRONT = "from above", "from the side", "from the front"


def default_plan(task: str) -> Plan:
    """The same for any task: grasp the object's origin from above, and carry it to the target's.

    The fingers close along its first line. On no task does another do better.
    """
    o = Options(TASKS[task])
    grasp = o.grasp("top", o.origin(o.task.graspable), ABOVE, next(iter(o.closings(DOWN))))
    steps = [o.pick(grasp), *([o.transport("carry", o.direct())] if o.task.target else [])]
    return Plan(task=task, planner="default", steps=steps)


def scripted_plan(task: str) -> Plan:
    return Plan(task=task, planner="scripted", steps=_steps(task, Options(TASKS[task])))


def _steps(task: str, o: Options) -> tuple[Step, ...]:
    match task:
        case "pick_cube":
            return (
                o.pick(o.grasp("top", "centre", ABOVE, "left and right")),
                o.transport("carry", o.direct()),
            )
        case "stack_cube":
            return (
                o.pick(o.grasp("top", "centre", ABOVE, "left and right")),
                o.transport("place", o.move("lowered", "bottom", "top", "pointing down", ABOVE)),
            )
        case "peg_insert":
            return (
                o.pick(*(o.grasp(end, end, ABOVE, "left and right") for end in ("tail", "head"))),
                o.transport("insert", o.move("head_first", "head", "inside", "head first", FRONT)),
            )
        case "take_lid":
            return (o.pick(o.grasp("knob", "knob", ABOVE, "left and right")),)
        case "open_drawer":
            return (
                o.pick(o.grasp("front", "middle", FRONT, "top and bottom")),
                o.transport("carry", o.move("pull", "middle", "centre")),
            )
        case _:
            return (
                o.pick(
                    o.grasp("side", "centre", SIDE, "wide faces"),
                    o.grasp("top", "centre", ABOVE, "wide faces"),
                ),
                o.transport(
                    "place",
                    o.move("upright", "centre", "middle", "side first", FRONT),
                    o.move("lying", "centre", "middle", "top first", FRONT),
                ),
            )
