"""A tree of runs' logs, as one score for each run."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.stats.readers.layout import Layout
from guiderail.stats.readers.logs import KINDS, MONITOR, TENSORBOARD
from guiderail.stats.readers.scores import Scored, Series, holds_episodes, score_table

RETURN = ("return", "reward")  # other names of a kind's usual metric

Runs = dict[tuple[str, ...], dict[str, Series]]  # by the run's path, and then the metric


def read_folders(
    folders: Sequence[Path], metric: str | None, baseline: str, layout: Layout
) -> tuple[Scored, str]:
    """The metric's name comes second."""
    absolute = [Path(os.path.abspath(folder)) for folder in folders]  # noqa: PTH100
    top = Path(os.path.commonpath(absolute))
    root = folders[0] if len(folders) == 1 else top
    files = {kind: runs for kind in KINDS if (runs := _files(top, absolute, kind))}
    if not files:
        raise GuiderailError(f"{root}: holds no {', '.join(KINDS)} logs, at any depth")
    usual = [kind for kind in files if metric in KINDS[kind].usual]  # spares the others
    found = {
        kind: {run: KINDS[kind].read(paths) for run, paths in files[kind].items()}
        for kind in usual or files
    }
    kind, metric = _source(root, found, metric)
    series = _of_each_run(root, found[kind], metric)
    _require_in_every_run(root, kind, {k: list(runs) for k, runs in files.items()})
    episodes = kind == MONITOR or (kind == TENSORBOARD and holds_episodes(metric, series.values()))
    source = f"'{metric}' in {kind}"
    return score_table(root, series, baseline, layout, source=source, episodes=episodes), metric


def _files(top: Path, folders: Sequence[Path], kind: str) -> dict[tuple[str, ...], list[Path]]:
    files = defaultdict(list)
    for path in sorted({path for folder in folders for path in folder.rglob(KINDS[kind].pattern)}):
        # `3.monitor.csv` is one copy of a run's environment, and `eval.monitor.csv` is not.
        prefix = path.name.removesuffix(MONITOR).strip("._-") if kind == MONITOR else "0"
        subfolder = () if prefix.isdigit() else (prefix or MONITOR,)
        # A monitor that is given "new_folder/" writes `.monitor.csv`, which is no editor's file.
        if (not path.name.startswith(".") or path.name == f".{MONITOR}") and path.is_file():
            files[*path.parent.relative_to(top).parts, *subfolder].append(path)
    return files


def _source(root: Path, found: Mapping[str, Runs], metric: str | None) -> tuple[str, str]:
    """The one kind of log, and the name in it, that `metric` can mean."""
    names = {
        k: dict.fromkeys(name for metrics in runs.values() for name in metrics)
        for k, runs in found.items()
    }
    every = [(kind, name) for kind in names for name in names[kind]]
    fitting = [pair for pair in every if pair[1].casefold() == (metric or "").casefold()]
    if not fitting and (not metric or metric.casefold() in RETURN):
        fitting = [(kind, name) for kind, name in every if name in KINDS[kind].usual]
    if not fitting and not metric:
        fitting = every
    if not every:
        raise GuiderailError(f"{root}: its logs hold no finished episode, and no other number")
    if len(fitting) != 1:
        listed = "; ".join(
            f"{kind} has {', '.join(metrics) or 'nothing'}" for kind, metrics in names.items()
        )
        cause = (
            f"'{metric}' does not name one thing that was logged"
            if metric
            else "several things were logged"
        )
        raise GuiderailError(f"{root}: {cause}; choose with `--metric`: {listed}")
    return fitting[0]


def _of_each_run(root: Path, logs: Runs, metric: str) -> dict[tuple[str, ...], Series]:
    """A run may log to a folder inside its own too, as `add_hparams` and `add_scalars` do."""
    having = {path: metrics[metric] for path, metrics in logs.items() if metric in metrics}
    above = {path[:end] for path in having for end in range(len(path))}
    for path in sorted(logs.keys() - having.keys() - above):
        if not any(path[:end] in having for end in range(1, len(path))):
            raise GuiderailError(f"{root}: {'/'.join(path)} has logged no '{metric}'")
    # `add_hparams` may repeat a tag of its run, with one value.
    return {
        path: series
        for path, series in having.items()
        if len(series.steps) > 1 or not path[1:] or path[:-1] not in having
    }


def _require_in_every_run(
    root: Path, kind: str, paths: Mapping[str, list[tuple[str, ...]]]
) -> None:
    """A run that died before its first evaluation has other logs, and must not be passed over."""
    beginnings = {path[:end] for path in paths[kind] for end in range(len(path) + 1)}
    for others in (runs for other, runs in paths.items() if other != kind):
        shared = {
            path: max(end for end in range(len(path) + 1) if path[:end] in beginnings)
            for path in others
        }
        for path in (path for path, depth in shared.items() if depth < max(shared.values())):
            raise GuiderailError(
                f"{root}: {'/'.join(path)} is of a run with no {kind}; run it again"
            )
