"""A tree of runs' logs, as one score for each run."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from guiderail.errors import GuiderailError
from guiderail.io.text import plain
from guiderail.io.user_table import UserTable
from guiderail.stats.layout import Layout
from guiderail.stats.readers.logs import KINDS, MONITOR, Series
from guiderail.stats.readers.names import named

WINDOW = 100  # episodes of a monitor, as in Stable-Baselines3's `ep_rew_mean`
RETURN = ("return", "reward")  # other names of a kind's usual metric

Runs = dict[tuple[str, ...], dict[str, Series]]  # by the run's path, and then the metric

log = logging.getLogger(__name__)


def read_folders(
    folders: Sequence[Path], metric: str | None, baseline: str, layout: Layout
) -> tuple[UserTable, str]:
    """With `task`, `arm`, `seed` and `value`. The metric's name comes second."""
    absolute = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100
    top = Path(os.path.commonpath(absolute))
    root = folders[0] if len(folders) == 1 else top
    files = {kind: runs for kind in KINDS if (runs := _files(top, absolute, kind))}
    if not files:
        raise GuiderailError(f"{root}: holds no {', '.join(KINDS)} logs, at any depth")
    usual = [kind for kind in files if metric and metric == KINDS[kind].usual]  # spares the others
    found = {
        kind: {run: KINDS[kind].read(paths) for run, paths in files[kind].items()}
        for kind in usual or files
    }
    kind, metric = _source(root, found, metric)
    for path in (path for path, own in found[kind].items() if metric not in own):
        raise GuiderailError(f"{root}: {'/'.join(path)} has logged no '{metric}'")
    series = {path: own[metric] for path, own in found[kind].items()}
    _require_in_every_run(root, kind, {k: list(runs) for k, runs in files.items()})
    names = named(root, list(series), baseline)
    several = len({one.environment for one in series.values()} - {""}) > 1
    tasks = defaultdict[str, dict[str, Series]](dict)
    rows = []
    for (path, one), name in zip(series.items(), names, strict=True):
        task = "/".join(dict.fromkeys(filter(None, [name.task, one.environment * several])))
        tasks[task]["/".join(path)] = _unrepeated(root / "/".join(path), one, layout)
        rows.append([task, name.arm, name.seed, "/".join(path)])
    if layout.window is not None and (layout.window < 1 or kind != MONITOR):
        raise GuiderailError(f"{root}: --window is a count of the episodes in {MONITOR}")
    window = (layout.window or WINDOW) if kind == MONITOR else 1
    scores = {
        run: score
        for runs in tasks.values()
        for run, score in _scores(root, runs, layout, window).items()
    }
    mean = f"the mean of its last {window} episodes" if kind == MONITOR else "its last value"
    by = f" by step {layout.step}" if layout.step not in (None, "last") else ""
    log.info(plain(f"{len(rows)} runs, each scored by {mean} of '{metric}' in {kind}{by}"))
    rows = [[*row[:3], repr(scores[row[3]])] for row in rows]
    return UserTable(root, ",", ["task", "arm", "seed", "value"], rows, [0] * len(rows)), metric


def _files(top: Path, folders: Sequence[Path], kind: str) -> dict[tuple[str, ...], list[Path]]:
    files = defaultdict(list)
    for path in sorted({path for folder in folders for path in folder.rglob(KINDS[kind].pattern)}):
        # `3.monitor.csv` is one copy of a run's environment, and `eval.monitor.csv` is not.
        prefix = path.name.removesuffix(MONITOR).strip("._-") if kind == MONITOR else "0"
        own = () if prefix.isdigit() else (prefix or MONITOR,)
        if not path.name.startswith(".") and path.is_file():
            files[*path.parent.relative_to(top).parts, *own].append(path)
    return files


def _source(root: Path, found: Mapping[str, Runs], metric: str | None) -> tuple[str, str]:
    """The one kind of log, and the name in it, that `metric` can mean."""
    names = {
        k: dict.fromkeys(name for own in runs.values() for name in own) for k, runs in found.items()
    }
    every = [(kind, name) for kind in names for name in names[kind]]
    fitting = [pair for pair in every if pair[1].casefold() == (metric or "").casefold()]
    if not fitting and (not metric or metric.casefold() in RETURN):
        fitting = [(kind, name) for kind, name in every if KINDS[kind].usual in (name, None)]
        fitting = fitting if not metric or "TensorBoard" not in found else []
    if len(fitting) != 1:
        listed = "; ".join(
            f"{kind} has {', '.join(own) or 'nothing'}" for kind, own in names.items()
        )
        cause = (
            f"'{metric}' does not name one thing that was logged"
            if metric
            else "several things were logged"
        )
        raise GuiderailError(f"{root}: {cause}; choose with `--metric`: {listed}")
    return fitting[0]


def _require_in_every_run(
    root: Path, kind: str, paths: Mapping[str, list[tuple[str, ...]]]
) -> None:
    """A run that died before its first evaluation has other logs, and must not be passed over."""
    beginnings = {path[:end] for path in paths[kind] for end in range(len(path) + 1)}
    for others in (own for other, own in paths.items() if other != kind):
        shared = {
            path: max(end for end in range(len(path) + 1) if path[:end] in beginnings)
            for path in others
        }
        for path in (path for path, depth in shared.items() if depth < max(shared.values())):
            raise GuiderailError(
                f"{root}: {'/'.join(path)} is of a run with no {kind}; run it again"
            )


def _unrepeated(run: Path, series: Series, layout: Layout) -> Series:
    again = np.flatnonzero(np.diff(series.steps) < 0)
    if len(again) and layout.repeats != "last":
        raise GuiderailError(
            f"{run}: its steps go back to {series.steps[again[-1] + 1]:.0f}, so it holds two runs. "
            "Add `--repeats last` if the later one replaces the earlier"
        )
    kept = series.steps <= np.minimum.accumulate(series.steps[::-1])[::-1]
    return series._replace(steps=series.steps[kept], values=series.values[kept])


def _step(given: str | None) -> float:
    try:
        return np.inf if given in (None, "last") else float(str(given))
    except ValueError:
        raise GuiderailError(f"--step should be a number or `last`, not {given!r}") from None


def _scores(
    root: Path, runs: Mapping[str, Series], layout: Layout, window: int
) -> dict[str, float]:
    """Of the runs of one task."""
    ends = {run: series.steps[-1] for run, series in runs.items()}
    short, long = min(ends, key=ends.__getitem__), max(ends, key=ends.__getitem__)
    step = _step(layout.step)
    wanted = ends[long] if layout.step is None else step
    if layout.step != "last" and any(ends[run] + runs[run].slack < wanted for run in runs):
        raise GuiderailError(
            f"{root}: {short} ends at step {ends[short]:.0f}, and {long} at {ends[long]:.0f}. Add "
            f"`--step {ends[short]:.0f}` to compare all there, or `--step last` for each one's end"
        )
    scores = {}
    for run, series in runs.items():
        values = series.values[series.steps <= step][-window:]
        if not len(values) or not np.isfinite(values).all():
            raise GuiderailError(f"{root}: {run} has no finite value at that step")
        scores[run] = float(values.mean())
    return scores
