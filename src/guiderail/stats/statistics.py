"""Intervals and tests across seeds. Every sample here is one number a seed."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from guiderail.stats.design import MIN_SEEDS
from guiderail.stats.terms import Bounds

ALPHA = 0.05
POWER = 0.8
TIE = 2e-9  # values are the same if they differ by this share of their size

TINY = 1e-300  # a variance that would otherwise underflow

Sample = NDArray[np.float64]


class Estimate(NamedTuple):
    mean: float
    low: float | None  # one seed gives no interval
    high: float | None


class Contrast(NamedTuple):
    difference: float
    low: float | None
    high: float | None
    test: str
    p: float


def counts(yes_or_no: bool, *samples: Sample) -> bool:
    """Whether each seed is meant to be 0 or 1, and is."""
    return yes_or_no and all(((sample == 0) | (sample == 1)).all() for sample in samples)


def has_spread(sample: Sample) -> bool:
    return not _all_same(sample)


def estimate(
    sample: Sample, yes_or_no: bool = False, share: bool = False, bounds: Bounds = (None, None)
) -> Estimate:
    """The mean with its 95% interval: Wilson's for yes or no, and otherwise Student's.

    Args:
        yes_or_no: Whether each seed's number is meant to be 0 or 1.
        share: Whether each lies from 0 to 1, so that the interval should too.
        bounds: Otherwise, the least and the most that the interval may reach.
    """
    n, mean = len(sample), float(sample.mean())
    if counts(yes_or_no, sample):
        return Estimate(mean, *wilson(mean, n))
    if n < 2:
        return Estimate(mean, None, None)
    reach = special.stdtrit(n - 1, 1 - ALPHA / 2) * math.sqrt(_variance(sample) / n)
    low, high = np.clip([mean - reach, mean + reach], *((0, 1) if share else bounds))
    return Estimate(mean, float(low), float(high))


def contrast(
    arm: Sample,
    baseline: Sample,
    yes_or_no: bool = False,
    weaker: bool = False,
    alpha: float = ALPHA,
) -> Contrast:
    """The arm's mean less the baseline's, with its 95% interval and a two-sided test.

    Numbers must pass both Welch's test and Student's. The result is Welch's unless that alone
    passes or, with `weaker`, the one with the larger p, as the verdict on a model does.

    Args:
        yes_or_no: Whether each seed's number is meant to be 0 or 1.
        weaker: Whether to give the weaker of the two tests.
        alpha: The level of the test, for an interval other than 95%.
    """
    n, m = len(arm), len(baseline)
    difference = float(arm.mean() - baseline.mean())
    if _all_same(np.append(arm, baseline)) or _all_same(np.array([arm.mean(), baseline.mean()])):
        difference = 0.0
    if min(n, m) < MIN_SEEDS:
        return Contrast(difference, None, None, "none", 1.0)
    if counts(yes_or_no, arm, baseline):
        p = _fisher(int(arm.sum()), n, int(baseline.sum()), m)
        return Contrast(difference, *_newcombe(arm, baseline, alpha), "fisher", p)
    if _all_same(arm) and _all_same(baseline):
        # With no spread, t is infinite. Each seed's outcome is "the higher value": yes or no.
        p = _fisher(n, n, 0, m) if difference else 1.0
        return Contrast(difference, difference, difference, "fisher" if difference else "none", p)
    welch = _t_test("welch", difference, *_welch_error(arm, baseline), alpha)
    # Welch's test trusts a small arm's own spread. Where scores have two modes, three seeds often
    # share one, and seem to differ from ten that do not. Student's test agrees if n equals m.
    if n == m or not (weaker or welch.p < alpha):
        return welch
    student = _t_test("student", difference, *_student_error(arm, baseline), alpha)
    return student if (student.p > welch.p if weaker else student.p >= alpha) else welch


def paired_contrast(arm: Sample, baseline: Sample, alpha: float = ALPHA) -> Contrast | None:
    """Student's test of each seed's difference, in which all that the two arms share cancels.

    None where that cannot be made: the seeds are too few or not the same, or all differ alike.
    """
    if len(arm) != len(baseline) or len(arm) < MIN_SEEDS:
        return None
    gaps = (arm - baseline).round(12)
    if _all_same(gaps):
        return None if gaps.any() or _all_same(arm) else Contrast(0.0, 0.0, 0.0, "paired", 1.0)
    error = math.sqrt(_variance(gaps) / len(gaps))
    return _t_test("paired", float(gaps.mean()), error, len(gaps) - 1, alpha)


def smallest_gain(
    arm: Sample, baseline: Sample, yes_or_no: bool, lower_is_better: bool, alpha: float
) -> float | None:
    """The least improvement that these seeds could have shown, or None if they could show none.

    For yes or no, it is the least that the test would accept over this baseline. Otherwise it is
    the one that would be found four times in five, at this spread.
    """
    n, m = len(arm), len(baseline)
    if min(n, m) < MIN_SEEDS:
        return None
    if counts(yes_or_no, arm, baseline):
        good = int(m - baseline.sum() if lower_is_better else baseline.sum())
        enough = (k for k in range(n + 1) if k / n > good / m and _fisher(k, n, good, m) < alpha)
        return next((k / n - good / m for k in enough), None)
    if _all_same(arm) and _all_same(baseline):
        return 0.0 if _fisher(n, n, 0, m) < alpha else None
    return max(
        float(error * special.stdtrit(freedom, [1 - alpha / 2, POWER]).sum())
        for error, freedom in (_welch_error(arm, baseline), _student_error(arm, baseline))
    )


def _all_same(sample: Sample) -> bool:
    low, high = min(values := sample.tolist()), max(values)
    return bool(high - low <= TIE * max(-low, high))


def _variance(sample: Sample) -> float:
    return 0.0 if _all_same(sample) else max(float(sample.var(ddof=1)), TINY)


def _welch_error(arm: Sample, baseline: Sample) -> tuple[float, float]:
    """The standard error of the difference, and its degrees of freedom."""
    a, b = _variance(arm) / len(arm), _variance(baseline) / len(baseline)
    share = a / (a + b)
    return math.sqrt(a + b), 1 / (
        share**2 / (len(arm) - 1) + (1 - share) ** 2 / (len(baseline) - 1)
    )


def _student_error(arm: Sample, baseline: Sample) -> tuple[float, float]:
    n, m = len(arm), len(baseline)
    pooled = ((n - 1) * _variance(arm) + (m - 1) * _variance(baseline)) / (n + m - 2)
    return math.sqrt(pooled * (1 / n + 1 / m)), n + m - 2


def _t_test(name: str, difference: float, error: float, freedom: float, alpha: float) -> Contrast:
    reach = float(special.stdtrit(freedom, 1 - alpha / 2)) * error
    p = 2 * float(special.stdtr(freedom, -abs(difference) / error))
    return Contrast(difference, difference - reach, difference + reach, name, p)


@cache
def _fisher(yes: int, of: int, baseline_yes: int, baseline_of: int) -> float:
    from scipy.stats import fisher_exact  # half a second to import, and figures never need it

    table = [[yes, of - yes], [baseline_yes, baseline_of - baseline_yes]]
    return float(fisher_exact(np.array(table)).pvalue)


def wilson(share: float, n: float, alpha: float = ALPHA) -> tuple[float, float]:
    weight = float(special.ndtri(1 - alpha / 2)) ** 2 / n
    centre = (share + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return (centre - reach if share > 0 else 0.0), (centre + reach if share < 1 else 1.0)


def _newcombe(arm: Sample, baseline: Sample, alpha: float) -> tuple[float, float]:
    a, b = float(arm.mean()), float(baseline.mean())
    (a_low, a_high), (b_low, b_high) = wilson(a, len(arm), alpha), wilson(b, len(baseline), alpha)
    return a - b - math.hypot(a - a_low, b_high - b), a - b + math.hypot(a_high - a, b - b_low)
