"""What an order may refer to: the planes, the fires that are seen, and the village."""

from typing import NamedTuple

Point = tuple[float, float]


class Plane(NamedTuple):
    position: Point
    water: bool


class Scene(NamedTuple):
    planes: dict[int, Plane]  # those that fly, by id
    fires: tuple[Point, ...]
    village: Point
