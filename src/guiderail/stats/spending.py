"""The threshold on p at each look, after Lan and DeMets (1983)."""

from functools import cache
from itertools import pairwise

import numpy as np
from scipy import special

POINTS = 400  # of the sum over what a trial that has not stopped can have seen


@cache
def thresholds(looks: tuple[int, ...], alpha: float) -> tuple[float, ...]:
    """Two-sided. The chance of a false verdict is spent in proportion to the seeds.

    With no true gap, the sum of the differences is a random walk. Each threshold is where the
    walks that have not stopped yet would stop with that look's share of `alpha`.
    """
    if len(looks) == 1:
        return (alpha,)
    from scipy.optimize import brentq

    nodes, weights = special.roots_legendre(POINTS)
    sums, chances, found = np.zeros(1), np.ones(1), []

    def overspent(bound: float, spread: float, share: float) -> float:
        return float(2 * chances @ special.ndtr((sums - bound) / spread)) - share

    for before, now in pairwise((0, *looks)):
        spread, share = np.sqrt(now - before), alpha * (now - before) / looks[-1]
        bound = brentq(overspent, 0, 10 * np.sqrt(now), (spread, share))
        found.append(float(f"{2 * special.ndtr(-bound / np.sqrt(now)):.8g}"))
        steps = (bound * nodes[:, None] - sums) / spread
        kernel = weights[:, None] * bound * np.exp(-(steps**2) / 2) / (spread * np.sqrt(2 * np.pi))
        sums, chances = bound * nodes, kernel @ chances
    return tuple(found)
