"""HIVEX's rule for the best model of a task and level. It selects on the test runs."""

import math
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from guiderail.errors import suggest
from guiderail.studies.wildfire.hivex.runs import find_test_runs, read_scalars
from guiderail.studies.wildfire.labels import TAGS
from guiderail.study import GuiderailError

DECIDES = (  # by task
    *("reward", "extinguishing_reward", "preparing_reward", "fire_out", "village_threatened"),
    *("refills", "drops", "reward", "reward"),
)
LOWEST_WINS = TAGS["village_threatened"]


class Best(NamedTuple):
    task: int
    level: int
    run: int
    statistics: dict[str, tuple[float, float]]  # mean and sample deviation over points, by tag


def best_models(folder: Path, tag: str | None = None) -> Iterator[Best]:
    """With a `tag`, its highest mean decides every task. Ties go to the lowest id."""
    for (task, level), group in groupby(find_test_runs(folder), lambda run: run[:2]):
        runs = list(group)
        if len({run.id for run in runs}) < len(runs):
            raise GuiderailError(f"{folder}: holds runs with the same name; give one arm's folder")
        deciding = tag or TAGS[DECIDES[task] if task < len(DECIDES) else "reward"]
        scalars = {run.id: read_scalars(run.folder) for run in runs}
        for run in runs:
            if deciding not in scalars[run.id]:
                hint = suggest(deciding, scalars[run.id])
                raise GuiderailError(f"{run.folder}: has no '{deciding}'; {hint}")
        means = {id: fmean(series[deciding]) for id, series in scalars.items()}
        winner = (min if deciding == LOWEST_WINS else max)(means, key=means.__getitem__)
        yield Best(task, level, winner, {t: _spread(v) for t, v in sorted(scalars[winner].items())})


def _spread(values: list[float]) -> tuple[float, float]:
    finite = len(values) > 1 and all(map(math.isfinite, values))
    return fmean(values), stdev(values) if finite else math.nan
