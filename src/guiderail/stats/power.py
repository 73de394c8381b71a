"""About how many seeds would decide what is not shown."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from guiderail.stats import statistics
from guiderail.stats.design import ENOUGH_SEEDS
from guiderail.stats.statistics import POWER, Sample
from guiderail.stats.terms import Metric

MOST_SEEDS = 1000  # a forecast past these says nothing


def seeds_to_decide(
    arm: Sample, baselines: Sequence[Sample], metric: Metric, level: float, margin: float | None
) -> int | None:
    """In each arm, to decide four times in five if the gaps and spreads are as they look now.

    The first baseline is plain unguided. A loss to another decides only once that one is beaten.
    None if they are too many to tell, or if some arm has one seed and so no spread.
    """
    if min(map(len, (arm, *baselines))) < 2:
        return None
    seeds = np.arange(max(ENOUGH_SEEDS, len(arm) + 1), MOST_SEEDS + 1)
    reach = special.stdtrit(2 * seeds - 2, [[1 - level / 2], [POWER]]).sum(axis=0) / np.sqrt(seeds)
    gains = np.array([[metric.sign * (arm.mean() - baseline.mean())] for baseline in baselines])
    variances = np.array([[_variance(arm, metric), _variance(b, metric)] for b in baselines])
    reaches = np.sqrt(variances.sum(axis=1, keepdims=True)) * reach
    better, settled = gains > reaches, gains < -reaches
    if margin:
        settled |= (gains + reaches < margin) & variances.all(axis=1, keepdims=True)
    decided = settled[0] | better[0] & (better.all(axis=0) | settled.any(axis=0))
    return int(seeds[decided][0]) if decided.any() else None


def _variance(sample: Sample, metric: Metric) -> float:
    if statistics.counts(metric.yes_or_no, sample):
        share = (sample.sum() + 1) / (len(sample) + 2)  # all or none of a few is no certainty
        return float(share * (1 - share))
    return float(sample.var(ddof=1)) * statistics.has_spread(sample)
