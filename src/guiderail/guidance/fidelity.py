"""Measures of guidance itself, apart from any training."""

from collections.abc import Callable
from itertools import permutations
from math import factorial

import numpy as np
from numpy.typing import ArrayLike

TOLERANCE = 0.05
PERMUTATIONS = 1999  # that are drawn, where there are too many to try them all


def top_choice_share(
    scores: ArrayLike,
    right: ArrayLike,
    legal: ArrayLike = True,
    weights: ArrayLike | None = None,
) -> float:
    """The share of situations whose top choice is right. A tie with a wrong action is wrong.

    Args:
        scores: A row for each situation, and a column for each action.
        right: The right column of each row or, in the shape of `scores`, a mask of the right ones.
        legal: The actions that may be chosen, in the shape of `scores`.
        weights: How much each situation counts, such as how often it is met.
    """
    table = np.asarray(scores, float)
    table, right = np.where(np.asarray(legal), table, -np.inf), _as_mask(right, table.shape[1])
    top = table == table.max(axis=1, keepdims=True)
    agrees = ~(top & ~right).any(axis=1)
    return float(np.average(agrees, weights=None if weights is None else np.asarray(weights)))


def constant_share(right: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The fidelity of the best guide that reads nothing, and gives one answer everywhere.

    Args:
        right: The right actions of each situation, as in `top_choice_share`.
        weights: How much each situation counts.
    """
    mask = _as_mask(right, np.asarray(right, int).max() + 1)
    return float(np.average(mask, 0, None if weights is None else np.asarray(weights)).max())


def _as_mask(right: ArrayLike, actions: int) -> np.ndarray:
    given = np.asarray(right)
    return given.astype(bool) if given.ndim == 2 else np.equal.outer(given, np.arange(actions))


def fidelity_luck(fidelity_of: Callable[[np.ndarray], float], answers: int) -> float:
    """The share of the orders of a guide's answers that have at least the fidelity of its own.

    Args:
        fidelity_of: Takes, for each situation, the number of the answer that it gets.
        answers: How many there are, one for each situation.
    """
    own, random = np.arange(answers), np.random.default_rng(0)
    if answers < 10 and factorial(answers) <= PERMUTATIONS:
        orders = [np.array(order) for order in permutations(own)]
    else:
        orders = [own, *(random.permutation(answers) for _ in range(PERMUTATIONS))]
    shares = np.array([fidelity_of(order) for order in orders])
    return float(np.mean(shares >= shares[0] - 1e-9))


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


def luck_in_rank(own: ArrayLike, right: ArrayLike) -> float:
    """As `fidelity_luck`, for the correlation of two rankings."""
    from scipy.stats import rankdata

    ranks, wanted = rankdata(np.asarray(own, float)), rankdata(np.asarray(right, float))
    return fidelity_luck(lambda order: float(ranks[order] @ wanted), len(ranks))
