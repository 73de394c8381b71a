"""What a controller is told and what it answers, and the rule that needs no model."""

from collections.abc import Callable, Mapping, Sequence
from math import dist
from typing import NamedTuple

from guiderail.studies.wildfire.island import WAYPOINTS


class Report(NamedTuple):
    """Regions, and never coordinates."""

    planes: tuple[tuple[int, int], ...]  # each free plane, and its region
    fires: tuple[int, ...]
    village: int


class Advice(NamedTuple):
    tasks: Mapping[int, int]  # a region, by plane
    questions: tuple[int, ...] = ()  # a key for each that a model was asked
    failures: int = 0  # lines and answers that could not be used


Controller = Callable[[Sequence[Report]], list[Advice]]


def nearest(region: int, others: Sequence[int]) -> int:
    return min(others, key=lambda other: dist(WAYPOINTS[region], WAYPOINTS[other]))


def rule(reports: Sequence[Report]) -> list[Advice]:
    """Each free plane goes to its nearest reported fire."""
    return [Advice({plane: nearest(at, r.fires) for plane, at in r.planes}) for r in reports]


# What the guidance stage asks, so that a prompt can be tried without training.
TRIAL = tuple(
    Report(tuple(enumerate(range(first, 9, 3))), (fire,), village=8)
    for fire in (0, 5)
    for first in range(3)
)
