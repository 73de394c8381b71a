"""What a controller is told and what it answers, and the scene that an order may refer to."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

Point = tuple[float, float]


class Report(NamedTuple):
    """Regions, and never coordinates."""

    planes: tuple[tuple[int, int], ...]  # each free plane, and its region
    fires: tuple[int, ...]
    village: int


class Advice(NamedTuple):
    tasks: Mapping[int, int]  # a region, by plane
    questions: tuple[int, ...] = ()  # a key for each that a model was asked
    failures: int = 0  # lines and answers that could not be used
    released: tuple[int, ...] = ()  # planes that go back to their own policy


Controller = Callable[[Sequence[Report]], list[Advice]]


class Plane(NamedTuple):
    position: Point
    water: bool


class Scene(NamedTuple):
    planes: dict[int, Plane]  # those that fly, by id
    fires: tuple[Point, ...]
    village: Point
