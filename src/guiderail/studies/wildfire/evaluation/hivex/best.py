"""HIVEX's rule for the best model of a task and level. It selects on the test runs."""

import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from guiderail.errors import GuiderailError, suggest
from guiderail.studies.wildfire.evaluation.hivex.environments import (
    LOWEST_WINS,
    WILDFIRE,
    Environment,
    environment_named,
)
from guiderail.studies.wildfire.evaluation.hivex.runs import find_test_runs, read_scalars


class Best(NamedTuple):
    task: int
    level: int | None
    run: int
    statistics: dict[str, tuple[float, float]]  # mean and sample deviation over points, by tag
    environment: Environment = WILDFIRE
    folder: Path | None = None  # of its test


def best_models(folder: Path, tag: str | None = None) -> Iterator[Best]:
    """With a `tag`, its highest mean decides every task. Ties go to the lowest id."""
    for (name, task, level), group in groupby(find_test_runs(folder), lambda run: run[:3]):
        runs, environment = list(group), environment_named(name)
        if len({run.id for run in runs}) < len(runs):
            raise GuiderailError(f"{folder}: holds runs with the same name; give one arm's folder")
        deciding = tag or environment.deciding(task)
        scalars = {run.id: read_scalars(run.folder) for run in runs}
        for run in runs:
            if deciding not in scalars[run.id]:
                hint = suggest(deciding, scalars[run.id])
                raise GuiderailError(f"{run.folder}: has no '{deciding}'; {hint}")
        means = {run: fmean(scalars[run.id][deciding]) for run in runs}
        for run in (run for run in runs if math.isnan(means[run])):
            raise GuiderailError(f"{run.folder}: '{deciding}' holds NaN; move that run away")
        winner = (min if deciding == LOWEST_WINS else max)(means, key=means.__getitem__)
        statistics = {tag: _spread(values) for tag, values in sorted(scalars[winner.id].items())}
        yield Best(task, level, winner.id, statistics, environment, winner.folder)


def _spread(values: list[float]) -> tuple[float, float]:
    finite = len(values) > 1 and all(map(math.isfinite, values))
    return fmean(values), stdev(values) if finite else math.nan
