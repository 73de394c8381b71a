"""Measures of guidance itself, apart from any training."""

import numpy as np
from numpy.typing import ArrayLike

TOLERANCE = 0.05


def top_choice_share(
    scores: ArrayLike,
    right: ArrayLike,
    legal: ArrayLike = True,
    weights: ArrayLike | None = None,
) -> float:
    """The share of situations in which the right action is the one top choice. A tie is wrong.

    Args:
        scores: A row for each situation, and a column for each action.
        right: The right column of each row.
        legal: The actions that may be chosen, in the shape of `scores`.
        weights: How much each situation counts, such as how often it is met.
    """
    table = np.asarray(scores, float)
    own = np.take_along_axis(table, np.asarray(right, int)[:, None], axis=1)
    alone = ((table >= own) & np.asarray(legal)).sum(axis=1) == 1
    return float(np.average(alone, weights=None if weights is None else np.asarray(weights)))


def constant_share(right: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The fidelity of the best guide that reads nothing, and gives one answer everywhere.

    Args:
        right: The right action's number in each situation.
        weights: As in `top_choice_share`.
    """
    totals = np.bincount(np.asarray(right, int), None if weights is None else np.asarray(weights))
    return float(totals.max() / totals.sum())


def alike(answers: ArrayLike) -> bool:
    """Whether scrambling would change nothing, since what it exchanges is the same to within 0.05.

    Args:
        answers: Numbers, with the items that scrambling exchanges on the first axis.
    """
    return bool(np.ptp(np.asarray(answers, float), axis=0).max() <= TOLERANCE)


def agreement_in_rank(own: ArrayLike, right: ArrayLike) -> tuple[float | None, dict[str, float]]:
    """The share of unequal pairs that are in the right order, and Spearman's correlation.

    A tie counts as a half, so a guide that reads nothing gets 0.5.
    """
    from scipy.stats import kendalltau, spearmanr

    own, right = np.asarray(own, float), np.asarray(right, float)
    if not np.ptp(right):
        return None, {}
    if not np.ptp(own):
        return 0.5, {"rank_correlation": 0.0}

    def unequal_pairs(values: np.ndarray) -> float:
        return float(len(values) ** 2 - (np.unique(values, return_counts=True)[1] ** 2).sum())

    somers_d = kendalltau(own, right).statistic * (unequal_pairs(own) / unequal_pairs(right)) ** 0.5
    correlation = {"rank_correlation": round(float(spearmanr(own, right).statistic), 9)}
    return round((1 + float(somers_d)) / 2, 9), correlation
