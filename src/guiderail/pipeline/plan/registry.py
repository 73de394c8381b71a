"""Finding studies. Ours and anyone else's are listed under one entry-point group."""

import sys
from functools import lru_cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from guiderail.errors import GuiderailError
from guiderail.study import Study

GROUP = "guiderail.studies"


def _points() -> EntryPoints:
    return _points_on(tuple(sys.path))


@lru_cache(maxsize=1)
def _points_on(path: tuple[str, ...]) -> EntryPoints:
    """Finding them reads a file of every installed package."""
    return entry_points(group=GROUP)


def study_names() -> set[str]:
    return _points().names


def load_study(name: str) -> Study[Any]:
    point, *others = _points().select(name=name)
    if others:
        raise GuiderailError(f"{point.value} and {others[0].value} are both the study '{name}'")
    try:
        study = point.load()
    except (Exception, SystemExit) as error:
        raise GuiderailError(
            f"the study '{name}' cannot be loaded from {point.value}: {error!r}"
        ) from None
    if not isinstance(study, Study) or sum(metric.primary for metric in study.metrics) != 1:
        raise GuiderailError(f"{point.value} should be a `Study` with one primary metric")
    return study
