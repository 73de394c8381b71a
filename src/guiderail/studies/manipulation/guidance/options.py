"""A task's named points and axes. The small model, the script and the scramble pick from them."""

from dataclasses import dataclass
from typing import Any

from guiderail.envs.manipulation.tasks import Task
from guiderail.studies.manipulation.guidance.plan import (
    Alignment,
    Axis,
    Grasp,
    Move,
    Pick,
    Point,
    Style,
    Transport,
    can_be_parallel,
)

UNTURNED, STRAIGHT = "as it is", "in a straight line"
UP, DOWN = Axis(frame="world", axis="+z"), Axis(frame="world", axis="-z")


def _axis(thing: str, written: str) -> Axis:
    frame, _, axis = written.rpartition(" ")
    return Axis.model_validate({"frame": frame or thing, "axis": axis})


@dataclass(frozen=True)
class Options:
    task: Task

    @property
    def target(self) -> str:
        assert self.task.target
        return self.task.target

    def parts(self, thing: str) -> dict[str, Point]:
        parts = self.task.things[thing].parts
        return {name: Point(frame=thing, offset=offset) for name, offset in parts.items()}

    def approaches(self, thing: str) -> dict[str, Axis]:
        ways = self.task.things[thing].ways_in
        return {"from above": DOWN} | {name: _axis(thing, way) for name, way in ways.items()}

    def closings(self, approach: Axis | None = None) -> dict[str, Axis]:
        thing = self.task.graspable
        lines = {name: _axis(thing, line) for name, line in self.task.things[thing].lines.items()}
        return {
            name: line
            for name, line in lines.items()
            if not (approach and can_be_parallel(self.task, approach, line))
        }

    def alignments(self) -> dict[str, tuple[Alignment, Alignment]]:
        """One end leads the way into the target, and the object stays as upright as it can."""
        thing, way = self.task.graspable, [*self.approaches(self.target).values()][-1]
        second = UP if way != DOWN else Axis(frame="world", axis="+x")
        found = {}
        for name, end in self.task.things[thing].ends.items():
            leading = _axis(thing, end).axis
            other = Alignment(object_axis="+y" if "z" in leading else "+z", to=second)
            found[f"{name} first"] = (Alignment(object_axis=leading, to=way), other)
        return found

    def postures(self) -> dict[str, dict[str, Any]]:
        aligned = {n: {"orientation": "align", "align": a} for n, a in self.alignments().items()}
        plain: dict[str, dict[str, Any]] = {
            UNTURNED: {"orientation": "keep"},
            "pointing down": {"orientation": "down"},
        }
        return plain | aligned

    def entries(self) -> dict[str, Axis | None]:
        return {STRAIGHT: None, **self.approaches(self.target)}

    def grasp(self, name: str, part: str, approach: str, closing: str) -> Grasp:
        return Grasp(
            name=name,
            point=self.parts(self.task.graspable)[part],
            approach=self.approaches(self.task.graspable)[approach],
            closing=self.closings()[closing],
        )

    def move(
        self, name: str, part: str, to: str, posture: str = UNTURNED, entry: str = STRAIGHT
    ) -> Move:
        return Move(
            name=name,
            object_point=self.parts(self.task.graspable)[part],
            target_point=self.parts(self.target)[to],
            entry=self.entries()[entry],
            **self.postures()[posture],
        )

    def origin(self, thing: str) -> str:
        return next(iter(self.parts(thing)))

    def direct(self) -> Move:
        """Straight to the target, and unturned."""
        return self.move("direct", self.origin(self.task.graspable), self.origin(self.target))

    def pick(self, *modes: Grasp) -> Pick:
        return Pick(object=self.task.graspable, modes=modes)

    def transport(self, style: Style, *modes: Move) -> Transport:
        return Transport(style=style, object=self.task.graspable, target=self.target, modes=modes)
