"""How many times fewer steps an arm takes than a baseline, until its curve reaches a threshold."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from guiderail.stats.design import MIN_SEEDS
from guiderail.stats.statistics import ALPHA, Sample, estimate
from guiderail.stats.verdicts import Setting

REACH = 0.9  # of the way from random play to the best arm's final mean
END = 0.1  # the last share of a curve, which gives its final value
LATE, RISE = 0.2, 0.05  # a curve is rising if its last fifth gains so much of that whole way
RESAMPLES = 4000
UNSEEN = 0.5  # runs, as in Jeffreys's interval
POINTS = 20  # at which a stretch of a curve is read
COLUMNS = [
    *(*Setting._fields, "arm", "baseline", "threshold", "ratio", "low", "high", "censored"),
    *("seeds", "steps", "baseline_steps", "unreached", "baseline_unreached", "baseline_rising"),
]

Curves = list[pd.DataFrame]  # one for each seed, with `step`, `return` and perhaps `ended`


def steps_to(threshold: float, curve: pd.DataFrame) -> float:
    """A run that never gets there counts as its whole budget."""
    known = curve["ended" if "ended" in curve else "step"].fillna(curve["step"])
    return float(min([curve["step"].max(), *known[curve["return"] >= threshold]]))


def ratio_of_means(
    baseline: Sample, arm: Sample, budget: float
) -> tuple[float, float | None, float | None]:
    """Of steps, with a 95% interval from a Bayesian bootstrap over each side's seeds.

    A few seeds may hold none of a side's rare slow runs. So for the low end, the arm gains half a
    run as slow as any that was seen. For the high end, the baseline gains half of one that fails.
    """
    ratio = float(baseline.mean() / arm.mean())
    if min(len(baseline), len(arm)) < MIN_SEEDS:
        return ratio, None, None
    random, slowest = np.random.default_rng(0), max(baseline.max(), arm.max())

    def means(steps: Sample, *unseen: float) -> Sample:
        weights = random.dirichlet([1] * len(steps) + [UNSEEN] * len(unseen), RESAMPLES)
        return np.asarray(weights @ np.append(steps, unseen))

    low = np.quantile(means(baseline) / means(arm, slowest), ALPHA / 2)
    high = np.quantile(means(baseline, budget) / means(arm), 1 - ALPHA / 2)
    return ratio, min(float(low), ratio), max(float(high), ratio)


def _means(curves: Curves, start: float, end: float = 1) -> Sample:
    """Of each curve, between two shares of its budget."""
    steps = np.linspace(start, end, POINTS)
    return np.array(
        [np.interp(steps * c["step"].max(), c["step"], c["return"]).mean() for c in curves]
    )


def _is_rising(curves: Curves, way: float) -> bool:
    gain = estimate(_means(curves, 1 - LATE) - _means(curves, 1 - 2 * LATE, 1 - LATE))
    return gain.mean > RISE * way and gain.low is not None and gain.low > 0


def speedups(
    curves: pd.DataFrame,
    pairs: Iterable[tuple[str, str]],
    random_play: Mapping[str, float],
    thresholds: Mapping[str, float | None],
    sign: int = 1,
) -> pd.DataFrame:
    """A row for each pair of an arm and a baseline, in each setting where some arm has learned.

    Args:
        curves: With the setting, `arm`, `seed`, `step` and `return`.
        random_play: Its return, by task. Without it, the curves' lowest start stands for it.
        thresholds: By task, in place of the usual one. That of "" stands for every other task.
        sign: -1 if lower is better.
    """
    rows, pairs = [], list(dict.fromkeys(pairs))
    curves = curves.assign(**{"return": sign * curves["return"]}).sort_values("step", kind="stable")
    for setting, of_task in curves.groupby(list(Setting._fields), sort=False):
        task = Setting(*map(str, setting)).task
        arms: dict[Any, Curves] = {
            arm: [curve for _, curve in runs.groupby("seed")]
            for arm, runs in of_task.groupby("arm")
        }
        start = min(_means(own, 0, 0).mean() for own in arms.values())
        start = sign * random_play[task] if task in random_play else start
        best = max((estimate(_means(own, 1 - END)) for own in arms.values()), key=lambda e: e.mean)
        threshold = start + REACH * (best.mean - start)
        if (given := thresholds.get(task, thresholds.get(""))) is not None:
            threshold = sign * given
        elif best.low is None or best.low <= start:
            continue
        found = _compared(arms, pairs, threshold, best.mean - start)
        rows += [(*setting, *pair, sign * threshold, *figures) for pair, figures in found]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"low": float, "high": float})


def _compared(
    arms: Mapping[str, Curves], pairs: list[tuple[str, str]], threshold: float, way: float
) -> Iterator[tuple[tuple[str, str], tuple[Any, ...]]]:
    steps = {
        arm: np.array([steps_to(threshold, c) for c in own]).clip(1) for arm, own in arms.items()
    }
    budgets = {arm: np.array([curve["step"].max() for curve in own]) for arm, own in arms.items()}
    late = {arm: int((steps[arm] >= budgets[arm]).sum()) for arm in arms}
    rising = {arm: _is_rising(own, way) for arm, own in arms.items()}
    for arm, baseline in (pair for pair in pairs if arms.keys() >= set(pair)):
        own, other, counts = steps[arm], steps[baseline], (late[arm], late[baseline])
        ratio, *ends = ratio_of_means(other, own, budgets[baseline].max())
        ends = [None, None] if counts == (len(own), len(other)) else ends
        figures = ratio, *ends, any(counts), min(len(own), len(other))
        yield (arm, baseline), (*figures, own.mean(), other.mean(), *counts, rising[baseline])
