"""Luck: how often a model's answers would do as well in a random order.

All seeds of a model arm train on one table of answers, while each scrambled seed draws its own. So
more seeds show that this table is good, and not that it is more than a lucky one.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from guiderail.stats import statistics
from guiderail.stats.design import MIN_SEEDS
from guiderail.stats.statistics import ALPHA, Sample

# Shares of the chance of a false verdict. Scores or fidelity may rule luck out, and together they
# keep within it. A count is a bound on the worst case, so it can have all that fidelity leaves.
BY_FIDELITY, BY_SPREAD, BY_COUNT = 0.2, 0.7, 0.8
STRAYS = 0.1  # of the scores, that may lie in the middle third of a range with two modes


class Luck(NamedTuple):
    """Of one model arm on one task. Either may be unknown."""

    of_scores: float | None = None
    of_fidelity: float | None = None
    counted: bool = False  # each seed's score was taken as a success or a failure

    def is_ruled_out(self, level: float, alpha: float = ALPHA) -> bool:
        """`alpha` is this arm's share of the 5%, and `level` is the look's part of that.

        Only the test of spread gets a new chance at each look.
        """
        threshold = BY_COUNT * alpha if self.counted else BY_SPREAD * level
        by_scores = self.of_scores is not None and self.of_scores < threshold
        by_fidelity = self.of_fidelity is not None and self.of_fidelity <= BY_FIDELITY * alpha
        return by_scores or by_fidelity


def luck_of(model: Sample, scrambled: Sample, of_fidelity: float | None = None) -> Luck:
    """From scores of which more is better."""
    if min(len(model), len(scrambled)) < MIN_SEEDS:
        return Luck(None, of_fidelity)
    scores = np.append(model, scrambled)
    if not statistics.has_spread(scores):
        return Luck(1.0, of_fidelity)
    height = (scores - scores.min()) / np.ptp(scores)
    wins, lucky = (int(part.sum()) for part in np.split(height > 0.5, [len(model)]))
    two_values = np.isin(height, (0, 1)).all()
    # With two modes, the t-test would clear a model although one random order in ten equals it.
    two_modes = lucky and np.mean(abs(height - 0.5) < 1 / 6) <= STRAYS
    if two_values or two_modes or not any(map(statistics.has_spread, (model, scrambled))):
        return Luck(_by_count(wins, len(model), lucky, len(scrambled)), of_fidelity, counted=True)
    return Luck(_by_spread(model, scrambled), of_fidelity)


def _by_spread(model: Sample, scrambled: Sample) -> float:
    """A one-sided t-test of whether the model's table lies outside the spread of random tables."""
    of_model, of_scrambled = model.var(ddof=1), scrambled.var(ddof=1)
    # The model's variance is the part of the scrambled arm's that is only training's chance. It is
    # measured on few seeds, and taking all of it off would clear too many lucky tables.
    between_tables = max(0.0, of_scrambled - of_model / 2)
    error = np.sqrt(between_tables + of_scrambled / len(scrambled) + of_model / len(model))
    freedom = min(len(model), len(scrambled)) - 1
    return float(special.stdtr(freedom, (scrambled.mean() - model.mean()) / error))


@cache
def _by_count(wins: int, seeds: int, lucky: int, tables: int) -> float:
    """The most often that a random table wins as many seeds, while so few others win theirs.

    The worst case is that some tables all win at one rate, and the rest never do.
    """
    if wins * tables <= lucky * seeds:
        return 1.0
    rates = np.linspace(0, 1, 2001)[1:]
    as_many = special.bdtrc(wins - 1, seeds, rates) / rates
    so_few = special.bdtr(lucky, tables, rates) * rates
    return float((as_many * np.maximum.accumulate(so_few)).max())
