"""One verdict over many tasks, with the measures of Agarwal and others (2021), as in rliable.

The tasks are taken as given, and only the seeds are chance: it says nothing of other tasks.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from guiderail.stats import statistics, verdicts
from guiderail.stats.design import MIN_SEEDS
from guiderail.stats.statistics import ALPHA
from guiderail.stats.terms import Comparison, Metric
from guiderail.stats.verdicts import Samples

RESAMPLES = 2000
MOST_TRIALS = 1.5  # for each run: as between two arms that are alike, with no ties
COLUMNS = [
    *("study", "backend", "condition", "arm", "baseline", "metric", "tasks", "seeds"),
    *("iqm", "baseline_iqm", "iqm_difference", "iqm_low", "iqm_high"),
    *("improvement", "improvement_low", "improvement_high", "verdict"),
]

Scores = NDArray[np.float64]  # a row a task, and a column a seed
Interval = tuple[float, float, float]  # a value, and the ends of its interval


def iqm(scores: Scores) -> Any:
    """The mean of the middle half of all runs. Any further axes come first."""
    runs = np.sort(scores.reshape(*scores.shape[:-2], -1))
    quarter = runs.shape[-1] // 4
    return runs[..., quarter : runs.shape[-1] - quarter].mean(axis=-1)


def iqm_difference(arm: Scores, baseline: Scores, level: float) -> Interval:
    """With a stratified bootstrap's standard error. Its own percentiles cover too little."""
    (tasks, seeds), random = arm.shape, np.random.default_rng(0)

    def resampled(scores: Scores, times: int) -> Any:
        return iqm(
            scores[np.arange(tasks)[:, None], random.integers(seeds, size=(times, *arm.shape))]
        )

    batches = np.array_split(range(RESAMPLES), min(RESAMPLES, 1 + arm.size // 500))
    gaps = np.concatenate([resampled(arm, len(b)) - resampled(baseline, len(b)) for b in batches])
    error = np.std(gaps) * np.sqrt(seeds / (seeds - 1))
    reach = float(special.stdtrit(2 * (seeds - 1), 1 - level / 2) * error)
    difference = float(iqm(arm) - iqm(baseline))
    return difference, difference - reach, difference + reach


def improvement(arm: Scores, baseline: Scores, level: float) -> Interval:
    """The chance that a run beats one of the baseline, on a task drawn from these. A tie is half.

    The interval is Wilson's, for as many trials as DeLong's variance implies. No scores can make
    those fewer than the runs of one arm, so that stands where the seeds show no spread.
    """
    tasks, seeds = arm.shape
    wins, losses = (np.array([*map(_beaten, a, b)]) for a, b in ((arm, baseline), (baseline, arm)))
    chance = float(wins.mean())
    variance = (wins.var(axis=1, ddof=1) + losses.var(axis=1, ddof=1)).mean() / arm.size
    widened = (special.stdtrit(tasks * (seeds - 1), level / 2) / special.ndtri(level / 2)) ** 2
    trials = chance * (1 - chance) / (variance * widened) if variance else 0
    most = arm.size * MOST_TRIALS
    return chance, *statistics.wilson(chance, min(most, max(trials, arm.size)), level)


def _beaten(these: Scores, those: Scores) -> Scores:
    """For each of these, the share of those below it."""
    ordered = np.sort(those)
    below = ordered.searchsorted(these - statistics.TIE) + ordered.searchsorted(
        these + statistics.TIE
    )
    return below / (2 * len(those))


def judge(
    samples: Samples, metrics: Sequence[Metric], comparisons: Sequence[Comparison], most: int
) -> pd.DataFrame:
    """A row for each primary comparison that several tasks have. The arms share the 5%.

    Every task gives as many seeds as the one with the fewest, so none weighs more, and `most` at
    most: how many a task has past the first look depends on its results.
    """
    by_name, rows = {metric.name: metric for metric in metrics}, []
    groups = defaultdict[tuple[tuple[str, str, str], Comparison], list[Any]](list)
    seen = defaultdict[Any, list[float]](list)
    for setting, wanted, arm, baseline in verdicts.pairs(samples, comparisons):
        if wanted.primary and min(len(arm), len(baseline)) >= MIN_SEEDS:
            place = setting.study, setting.backend, setting.condition
            seen[setting] += [*arm[:most], *baseline[:most]]
            groups[place, wanted].append((arm, baseline, seen[setting]))
    groups = defaultdict(list, {key: tasks for key, tasks in groups.items() if len(tasks) > 1})
    arms = Counter(place for place, _ in {(place, wanted.arm) for place, wanted in groups})
    for (place, wanted), tasks in groups.items():
        metric, level = by_name[wanted.metric], ALPHA / arms[place]
        seeds = min(most, *(len(sample) for task in tasks for sample in task[:2]))
        raw = [np.array([task[side][:seeds] for task in tasks]) for side in (0, 1)]
        low, span = np.array([_scale(task[2], metric) for task in tasks]).T[..., None]
        own, other = ((scores - low) / span for scores in raw)
        sign = -1 if metric.lower_is_better else 1
        _, least, greatest = chance = improvement(sign * raw[0], sign * raw[1], level)
        verdict = "better" if least > 0.5 else "worse" if greatest < 0.5 else "unclear"
        names = *place, wanted.arm, wanted.baseline, wanted.metric, len(tasks), seeds
        means = iqm(own), iqm(other), *iqm_difference(own, other, level)
        rows.append((*names, *means, *chance, verdict))
    return pd.DataFrame(rows, columns=COLUMNS)


def _scale(scores: list[float], metric: Metric) -> tuple[float, float]:
    """Tasks have different units, so each one's lowest run becomes 0 and its highest 1."""
    if metric.share or statistics.counts(metric.yes_or_no, np.array(scores)):
        return 0, 1
    return min(scores), (max(scores) - min(scores)) or 1
