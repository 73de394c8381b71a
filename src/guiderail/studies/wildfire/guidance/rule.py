"""The controller that needs no model."""

from collections.abc import Sequence
from math import dist

from guiderail.envs.wildfire.island import WAYPOINTS
from guiderail.studies.wildfire.guidance.intervention import Guide, OnReports
from guiderail.studies.wildfire.guidance.reports import Advice, Report


def nearest(region: int, others: Sequence[int]) -> int:
    return min(others, key=lambda other: dist(WAYPOINTS[region], WAYPOINTS[other]))


def rule(reports: Sequence[Report]) -> list[Advice]:
    """Each free plane goes to its nearest reported fire."""
    return [Advice({plane: nearest(at, r.fires) for plane, at in r.planes}) for r in reports]


def make_guide(*_: object) -> Guide:
    return OnReports(rule)
