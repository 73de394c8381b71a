"""From episodes to one number a seed, and from those to summaries and verdicts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from guiderail.errors import GuiderailError
from guiderail.stats import statistics
from guiderail.stats.design import ENOUGH_SEEDS
from guiderail.stats.statistics import ALPHA, Contrast, Sample
from guiderail.stats.terms import Comparison, Metric

LARGEST = 1e100  # squares of larger values could overflow
MISSED = 0.1  # how often a control's seeds may hold none of its rare successes, and mislead


class Setting(NamedTuple):
    """Rows are never pooled across any of these."""

    study: str
    task: str
    backend: str
    condition: str


SUMMARY = [*Setting._fields, "arm", "metric", "seeds", "mean", "low", "high"]
VERDICTS = [
    *Setting._fields,
    *("arm", "baseline", "metric", "primary", "seeds", "difference", "low", "high"),
    *("test", "p", "p_adjusted", "verdict"),
]

Verdict = Literal["better", "worse", "no_gain", "unclear"]


class Scores(dict[tuple[str, str], Sample]):
    """Each seed's mean in one setting, by arm and metric."""

    def __init__(self, *means: Any) -> None:
        super().__init__(*means)
        self.best_episodes: dict[tuple[str, str], float] = {}  # where more is better
        self._best: dict[Any, tuple[float, float]] = {}

    def best_of(self, arm: str, metric: Metric) -> tuple[float, float]:
        """An arm's best run and its best episode, where more is better."""
        run = float((metric.sign * self[arm, metric.name]).max())
        return run, self.best_episodes.get((arm, metric.name), run)

    def best_among(self, arms: frozenset[str] | None, metric: Metric) -> tuple[float, float]:
        """The same, over some arms or all."""
        if (key := (arms, metric.name)) not in self._best:
            known = (arm for arm, name in self if name == metric.name and (not arms or arm in arms))
            runs, episodes = zip(*(self.best_of(arm, metric) for arm in known), strict=True)
            self._best[key] = max(runs), max(episodes)
        return self._best[key]


Samples = dict[Setting, Scores]


class Judged(NamedTuple):
    """One arm against one baseline."""

    contrast: Contrast
    seeds: int  # of the smaller arm
    verdict: Verdict
    below_margin: bool  # a gain as large as the margin is ruled out


def seed_means(episodes: pd.DataFrame, metrics: Sequence[Metric]) -> Samples:
    """The seed is the unit of evidence, so episodes are averaged within it first."""
    names = [metric.name for metric in metrics]
    run = [episodes[column] for column in (*Setting._fields, "arm", "seed")]
    values = episodes.reindex(columns=names).astype(float)
    absent = values.isna().groupby(run).transform("all") & [metric.optional for metric in metrics]
    absent |= values.isna() & [metric.partial for metric in metrics]
    for row, column in np.argwhere(~((values.abs() <= LARGEST) | absent).to_numpy())[:1]:
        arm, seed = episodes["arm"].iloc[row], episodes["seed"].iloc[row]
        value = values.iloc[row, column]
        raise GuiderailError(f"arm '{arm}', seed {seed}: '{names[column]}' diverged to {value}")
    means = values.groupby(run, sort=False).mean()
    best = (values * [metric.sign for metric in metrics]).groupby(run[:-1], sort=False).max()
    found = defaultdict[Setting, Scores](Scores)
    best_of: dict[Any, Any] = dict(zip(best.index, best.to_numpy(), strict=True))
    by_arm: Any = means.groupby(level=list(range(len(run) - 1)), sort=False)
    for key, seeds in by_arm:
        setting, arm = Setting(*key[:-1]), key[-1]
        for name, sample, peak in zip(names, seeds.to_numpy().T, best_of[key], strict=True):
            if not np.isnan(peak):
                found[setting][arm, name] = sample[~np.isnan(sample)]
                found[setting].best_episodes[arm, name] = peak
    return dict(found)


def summarise(samples: Samples, metrics: Sequence[Metric]) -> pd.DataFrame:
    kinds = {metric.name: (metric.yes_or_no, metric.share, metric.bounds) for metric in metrics}
    rows = [
        (*setting, arm, metric, len(sample), *statistics.estimate(sample, *kinds[metric]))
        for setting, arms in samples.items()
        for (arm, metric), sample in arms.items()
    ]
    return pd.DataFrame(rows, columns=SUMMARY)


def judge(
    scores: Scores,
    wanted: Comparison,
    metric: Metric,
    level: float = ALPHA,
    margin: float | None = None,
    arms: frozenset[str] | None = None,
) -> Judged:
    """`arms` are those whose scores show what the task can give. By default, all."""
    arm, baseline = (scores[name, metric.name] for name in (wanted.arm, wanted.baseline))
    contrast = statistics.contrast(arm, baseline, metric.yes_or_no, wanted.primary, level)
    if wanted.paired and not (metric.partial or metric.optional):  # which may lack some seeds
        contrast = statistics.paired_contrast(arm, baseline, level) or contrast
    seeds, counted = (
        min(len(arm), len(baseline)),
        statistics.counts(metric.yes_or_no, arm, baseline),
    )
    small = False
    if margin and contrast.low is not None and contrast.high is not None:
        most = max(metric.sign * contrast.low, metric.sign * contrast.high)
        # With few seeds, or no spread, an interval may miss a rare success. Newcombe's does not.
        trusted = counted or all(map(statistics.has_spread, (arm, baseline)))
        small = most < margin and trusted and seeds >= ENOUGH_SEEDS
    verdict: Verdict = "no_gain" if small else "unclear"
    if contrast.p < level and metric.sign * contrast.difference < 0:
        verdict = "worse"
    elif contrast.p < level and (counted or not _could_hide_success(scores, wanted, metric, arms)):
        verdict = "better"
    return Judged(contrast, seeds, verdict, small)


def _could_hide_success(
    scores: Scores, wanted: Comparison, metric: Metric, arms: frozenset[str] | None
) -> bool:
    """Whether successes too rare for the baseline's seeds to show could make up the whole gain.

    No test of means can see a success that never came. A success is a run, or an episode, that gets
    over halfway from the baseline's mean to the best that any arm has had.
    """
    arm, control = (metric.sign * scores[one, metric.name] for one in (wanted.arm, wanted.baseline))
    floor = control.mean()
    unseen = 1 - MISSED ** (1 / len(control))  # the rate that so few seeds may not show
    peaks = zip(
        scores.best_of(wanted.baseline, metric), scores.best_among(arms, metric), strict=True
    )
    return any(
        of_control - floor < (best - floor) / 2 and arm.mean() - floor < unseen * (best - floor)
        for of_control, best in peaks
    )


def as_row(
    setting: Setting, wanted: Comparison, test: Judged, level: float = ALPHA
) -> dict[str, Any]:
    """Its interval is at that level, and `p_adjusted` is below 0.05 where p is below the level."""
    return {
        **wanted.model_dump(),
        **setting._asdict(),
        **test.contrast._asdict(),
        "seeds": test.seeds,
        "p_adjusted": min(1.0, test.contrast.p * (ALPHA / level)),
        "verdict": test.verdict,
    }


def as_table(rows: Iterable[dict[str, Any]], metrics: Sequence[Metric]) -> pd.DataFrame:
    """Two shares differ by 1 at most."""
    shares = {metric.name for metric in metrics if metric.share}

    def bounded(row: dict[str, Any]) -> dict[str, Any]:
        if row["metric"] not in shares or row["low"] is None:
            return row
        return row | {"low": max(row["low"], -1.0), "high": min(row["high"], 1.0)}

    return pd.DataFrame(map(bounded, rows), columns=VERDICTS)


def pairs(
    samples: Samples, comparisons: Sequence[Comparison]
) -> Iterator[tuple[Setting, Comparison, Sample, Sample]]:
    """Each comparison, in every setting that has both its arms."""
    for setting, arms in samples.items():
        for wanted in comparisons:
            arm = arms.get((wanted.arm, wanted.metric))
            baseline = arms.get((wanted.baseline, wanted.metric))
            if arm is None or baseline is None or wanted.condition not in (None, setting.condition):
                continue
            yield setting, wanted, arm, baseline
