"""Finding studies. Ours and anyone else's are listed under one entry-point group."""

from importlib.metadata import EntryPoints, entry_points
from typing import Any

from guiderail.study import Study

GROUP = "guiderail.studies"


def _points() -> EntryPoints:
    return entry_points(group=GROUP)


def study_names() -> set[str]:
    return _points().names


def load_study(name: str) -> Study[Any]:
    study: Study[Any] = _points()[name].load()
    return study
