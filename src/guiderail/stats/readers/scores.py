"""Runs' curves, as a table with one score for each run."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from guiderail.errors import GuiderailError
from guiderail.io.text import plain
from guiderail.io.user_table import UserTable
from guiderail.stats.readers.layout import Layout
from guiderail.stats.readers.names import named

WINDOW = 100  # episodes, as in Stable-Baselines3's `ep_rew_mean`
# These are searched for in a tag. CleanRL's `eval/episodic_return` has a point for each episode.
SUMMARISED = re.compile(
    r"(?<![a-z])(mean|avg|average|rate|best|max|min|smooth|running|(eval|test|val)(?!.*episodic))"
)
OF_AN_EPISODE = re.compile(r"episod|(?<![a-z])ep_")
OUTCOME = re.compile(r"return|reward|score|length|success")

log = logging.getLogger(__name__)


class Series(NamedTuple):
    """A metric as it was logged, in order."""

    steps: NDArray[np.float64]
    values: NDArray[np.float64]
    slack: float = 0  # how far short of its run's end the last step can be
    environment: str = ""


class Scored(NamedTuple):
    table: UserTable  # with `task`, `arm`, `seed` and `value`
    curves: pd.DataFrame  # with `step` too, and the score that each run had by then


def curve(points: Iterable[tuple[float, float]]) -> Series:
    """From steps and values. Its run may have gone on until just before the next point was due."""
    steps, values = np.array(list(points), float).T
    gap = np.diff(steps).max(initial=0)
    longest = 2 * gap if _irregular(steps) else gap  # an episode may outlast all before it
    return Series(steps, values, max(0, longest - 1))


def _irregular(steps: NDArray[np.float64]) -> bool:
    return len(np.unique(np.diff(steps))) > 2


def holds_episodes(tag: str, runs: Collection[Series]) -> bool:
    """Whether each point is one episode's, so that the last alone would be mostly noise."""
    tag = tag.casefold()
    at_episode_ends = OUTCOME.search(tag) and any(_irregular(run.steps) for run in runs)
    return bool(OF_AN_EPISODE.search(tag) or at_episode_ends) and not SUMMARISED.search(tag)


def score_table(
    root: Path,
    series: Mapping[tuple[str, ...], Series],
    baseline: str,
    layout: Layout,
    *,
    source: str,
    episodes: bool,
) -> Scored:
    """`episodes` says that each point is an episode."""
    if layout.window is not None and layout.window < 1:
        raise GuiderailError(f"{root}: --window should be at least 1")
    window = layout.window or (WINDOW if episodes else 1)
    several = len({one.environment for one in series.values()} - {""}) > 1
    tasks = defaultdict[str, dict[str, Series]](dict)
    rows = []
    for (path, one), name in zip(series.items(), named(root, list(series), baseline), strict=True):
        parts = [name.task, one.environment] if several else [name.task]
        task, run = "/".join(dict.fromkeys(filter(None, parts))), "/".join(path)
        tasks[task][run] = _unrepeated(root / run, one, layout)
        rows.append([task, name.arm, name.seed, run])
    scores = {
        run: score
        for runs in tasks.values()
        for run, score in _scores(root, runs, layout, window).items()
    }
    points = "episodes" if episodes else "values"
    mean = f"the mean of its last {window} {points}" if window > 1 else "its last value"
    by = f" by step {layout.step}" if layout.step not in (None, "last") else ""
    log.info(plain(f"{len(rows)} runs, each scored by {mean} of {source}{by}"))
    curves = pd.concat(
        _running(tasks[task][run], _step(layout.step), window).assign(task=task, arm=arm, seed=seed)
        for task, arm, seed, run in rows
    )
    rows = [[*row[:3], repr(scores[row[3]])] for row in rows]
    table = UserTable(root, ",", ["task", "arm", "seed", "value"], rows, [0] * len(rows))
    return Scored(table, curves)


def _running(series: Series, last: float, window: int) -> pd.DataFrame:
    """A point waits for a whole window, or one lucky first episode would reach any threshold."""
    values = pd.Series(series.values[series.steps <= last])
    means = values.rolling(min(window, len(values))).mean()
    return pd.DataFrame({"step": series.steps[: len(values)], "value": means}).dropna()


def _unrepeated(run: Path, series: Series, layout: Layout) -> Series:
    again = np.flatnonzero(np.diff(series.steps) < 0)
    if len(again) and layout.repeats != "last":
        raise GuiderailError(
            f"{run}: its steps go back to {series.steps[again[-1] + 1]:.0f}, so it holds two runs, "
            "or one that was restarted. Add `--repeats last` if the later replaces the earlier"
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
