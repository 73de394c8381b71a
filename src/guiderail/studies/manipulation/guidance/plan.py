"""A plan is data. It is checked against its task, and never executed."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from guiderail.envs.manipulation.geometry import WORLD, Array, Pose, X, Z, product, turn_by
from guiderail.envs.manipulation.tasks import TASKS, Task, TaskName
from guiderail.errors import suggest
from guiderail.io.settings import AnyCase, KeyFaultError
from guiderail.study import Settings

MAX_OFFSET, MAX_MODES, PARALLEL_DEGREES = 0.5, 8, 10

Frames = Mapping[str, Pose]  # a task's objects
Frame = Annotated[str, StringConstraints(to_lower=True, strip_whitespace=True, max_length=40)]
# Python would count `true` as 1.
Metres = Annotated[float, BeforeValidator(lambda v: str(v) if isinstance(v, bool) else v)]
Style = Annotated[Literal["carry", "place", "insert"], AnyCase]


def _reads_as_a_name(name: str) -> str:
    """And never as a number or a formula, in the tables that it goes into."""
    if not (name[:1].isalpha() and name.isprintable()):
        raise ValueError("should be one line of text that starts with a letter")
    return name


ModeName = Annotated[str, Field(max_length=40), AfterValidator(_reads_as_a_name)]


def _signed(axis: Any) -> Any:
    return axis.strip().lower().rjust(2, "+") if isinstance(axis, str) else axis


Direction = Annotated[Literal["+x", "-x", "+y", "-y", "+z", "-z"], BeforeValidator(_signed)]


def unit(direction: str) -> Array:
    vector: Array = np.eye(3)["xyz".index(direction[1])]
    return vector if direction[0] == "+" else -vector


class Point(Settings):
    frame: Frame
    offset: tuple[Metres, Metres, Metres]

    @model_validator(mode="after")
    def _is_near(self) -> Self:
        if (far := math.hypot(*self.offset)) > MAX_OFFSET:
            raise KeyFaultError("offset", message=f"is {far:.3g} m long; the limit is {MAX_OFFSET}")
        return self

    def within(self, frames: Frames) -> Array:
        return frames.get(self.frame, WORLD).point(np.array(self.offset))

    def __str__(self) -> str:
        return f"{self.frame} ({', '.join(f'{part:g}' for part in self.offset)})"


class Axis(Settings):
    frame: Frame
    axis: Direction

    def within(self, frames: Frames) -> Array:
        return frames.get(self.frame, WORLD).axis(unit(self.axis))

    def __str__(self) -> str:
        return f"{self.frame} {self.axis}"


class Grasp(Settings):
    name: ModeName
    point: Point
    approach: Axis
    closing: Axis

    def check(self, task: Task) -> None:
        for key in ("point", "approach", "closing"):
            _require_frame(task, getattr(self, key).frame, key, "frame")
        _require_apart(task, self.approach, self.closing, "closing")

    def __str__(self) -> str:
        return f"at {self.point}, approaching along {self.approach}, closing along {self.closing}"


class Alignment(Settings):
    object_axis: Direction
    to: Axis


class Move(Settings):
    name: ModeName
    object_point: Point
    target_point: Point
    orientation: Annotated[Literal["keep", "down", "align"], AnyCase]
    align: tuple[Alignment, Alignment] | None = None
    entry: Axis | None = None

    @model_validator(mode="after")
    def _aligns_if_asked(self) -> Self:
        if (self.orientation == "align") != bool(self.align):
            raise KeyFaultError("align", message="goes with `orientation: align`, and only with it")
        return self

    def check(self, task: Task) -> None:
        for key in ("object_point", "target_point", "entry"):
            if placed := getattr(self, key):
                _require_frame(task, placed.frame, key, "frame")
        if self.align:
            for at, pair in enumerate(self.align):
                _require_frame(task, pair.to.frame, "align", at, "to", "frame")
            first, second = (Axis(frame=task.graspable, axis=p.object_axis) for p in self.align)
            _require_apart(task, first, second, "align")
            _require_apart(task, self.align[0].to, self.align[1].to, "align")

    def __str__(self) -> str:
        turned = {"keep": "unturned", "down": "with the gripper pointing down"}.get(
            self.orientation
        ) or "with " + " and ".join(f"its {a.object_axis} along {a.to}" for a in self.align or ())
        entering = f", entering along {self.entry}" if self.entry else ""
        return f"{self.object_point} to {self.target_point}, {turned}{entering}"


class Pick(Settings):
    primitive: Literal["pick"] = "pick"
    object: Frame
    modes: tuple[Grasp, ...] = Field(min_length=1, max_length=MAX_MODES)

    def __str__(self) -> str:
        return f"pick {self.object}"


class Transport(Settings):
    primitive: Literal["transport"] = "transport"
    style: Style
    object: Frame
    target: Frame
    modes: tuple[Move, ...] = Field(min_length=1, max_length=MAX_MODES)

    def __str__(self) -> str:
        return f"transport {self.object} to {self.target} ({self.style})"


Step = Pick | Transport


def _of_its_primitive(step: Any) -> Any:
    """A union of the two would list the faults of both."""
    if isinstance(step, Step):
        return step
    spelt = {key.lower(): v for key, v in step.items()} if isinstance(step, Mapping) else {}
    primitive = str(spelt.pop("primitive", None)).lower()
    if primitive not in ("pick", "transport"):
        raise KeyFaultError("primitive", message="should be 'pick' or 'transport'")
    return (Pick if primitive == "pick" else Transport).model_validate(spelt)


class Plan(Settings):
    version: Literal[1] = Field(1, alias="schema")
    task: TaskName
    planner: str = Field(max_length=200)
    steps: tuple[Annotated[Step, BeforeValidator(_of_its_primitive)], ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _suits_its_task(self) -> Self:
        task = TASKS[self.task]
        for at, step in enumerate(self.steps):
            with _under("steps", at):
                check_step(task, at, step.object, getattr(step, "target", None))
            for name, times in Counter(mode.name.lower() for mode in step.modes).items():
                if times > 1:
                    raise KeyFaultError("steps", at, "modes", message=f"two are called '{name}'")
            for nth, mode in enumerate[Grasp | Move](step.modes):
                with _under("steps", at, "modes", nth):
                    mode.check(task)
        return self

    def lines(self) -> Iterator[str]:
        for at, step in enumerate(self.steps, 1):
            yield f"{at}. {step}"
            yield from (f"   [{mode.name}] {mode}" for mode in step.modes)


@contextmanager
def _under(*keys: str | int) -> Iterator[None]:
    try:
        yield
    except KeyFaultError as fault:
        raise KeyFaultError(*keys, *fault.keys, message=str(fault)) from None


def check_step(task: Task, at: int, thing: str, target: str | None) -> None:
    """A transport has a `target`, and a pick has none."""
    if target is not None and (at != 1 or thing != task.graspable):
        raise KeyFaultError(message=f"transports '{thing}', which was not just picked")
    if target is None and at:
        raise KeyFaultError(message="would never start: after the pick comes one transport at most")
    if thing != task.graspable:
        raise KeyFaultError(
            "object", message=f"only '{task.graspable}' can be grasped, not '{thing}'"
        )
    if target not in (None, task.target):
        fix = f"only '{task.target}' is" if task.target else "this task has none"
        raise KeyFaultError("target", message=f"'{target}' is no target; {fix}")


def _require_frame(task: Task, frame: str, *keys: str | int) -> None:
    known = ["world", *task.things]
    if frame not in known:
        raise KeyFaultError(*keys, message=f"unknown frame '{frame}'; {suggest(frame, known)}")


def _require_apart(task: Task, first: Axis, second: Axis, key: str) -> None:
    if can_be_parallel(task, first, second):
        message = f"{first} and {second} can be within {PARALLEL_DEGREES} degrees of parallel"
        raise KeyFaultError(key, message=message)


def at_rest(task: Task) -> dict[str, Pose]:
    """Each object as it usually lies, but at the origin."""
    return {
        name: Pose(np.zeros(3), product(turn_by(thing.yaw * Z), turn_by(thing.roll * X)))
        for name, thing in task.things.items()
    }


def can_be_parallel(task: Task, first: Axis, second: Axis) -> bool:
    """At the start of any episode. Level axes of two frames turn against each other."""
    one, other = first.within(at_rest(task)), second.within(at_rest(task))
    angle = math.acos(min(1, abs(float(one @ other))))
    if first.frame != second.frame and max(abs(one[2]), abs(other[2])) < 0.5:
        frames = {first.frame, second.frame} & task.things.keys()
        angle -= sum(task.things[frame].spread for frame in frames)
    return angle < math.radians(PARALLEL_DEGREES)
