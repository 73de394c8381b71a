"""The controller that needs no model. Its choices are also the right ones, for any other."""

from collections.abc import Sequence
from functools import partial
from math import dist

from guiderail.envs.wildfire.island import WAYPOINTS
from guiderail.studies.wildfire.guidance.intervention import Guide, OnReports
from guiderail.studies.wildfire.guidance.reports import Advice, Report
from guiderail.studies.wildfire.settings import Control, Rule


def nearest(region: int, others: Sequence[int]) -> list[int]:
    """All that are as near as any."""
    gaps = [dist(WAYPOINTS[region], WAYPOINTS[other]) for other in others]
    return [other for other, gap in zip(others, gaps, strict=True) if gap == min(gaps)]


def right_fires(kind: Rule, report: Report, plane_region: int) -> list[int]:
    return nearest(report.village if kind == "village" else plane_region, report.fires)


def rule(reports: Sequence[Report], kind: Rule = "nearest") -> list[Advice]:
    """Each free plane goes to the reported fire that is nearest to it, or to the village."""
    return [
        Advice({plane: right_fires(kind, report, at)[0] for plane, at in report.planes})
        for report in reports
    ]


def make_guide(control: Control, *_: object) -> Guide:
    return OnReports(partial(rule, kind=control.rule))
