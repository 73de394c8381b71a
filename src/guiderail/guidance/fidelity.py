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
