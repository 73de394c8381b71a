"""The range of a sample, without the few values that lie far from all the rest."""

import numpy as np
from numpy.typing import ArrayLike

TAIL = 0.005  # of the values on one side of the median: the share that may be outliers


def usual_range(values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest along the first axis, outliers aside.

    An outlier is in a tail, and further from the rest than they are wide. Values that equal the
    median do not count towards a tail, so a flag that is seldom set is no outlier.
    """
    ordered = np.sort(values, axis=0)
    median = ordered[len(ordered) // 2]
    below, above = (
        np.ceil(TAIL * side.sum(axis=0, keepdims=True)).astype(int)
        for side in (ordered < median, ordered > median)
    )
    low = np.take_along_axis(ordered, below, axis=0)[0]
    high = np.take_along_axis(ordered, -1 - above, axis=0)[0]
    usual = (ordered >= low - (high - low)) & (ordered <= high + (high - low))
    kept = np.where(usual, ordered, median)
    return kept.min(axis=0), kept.max(axis=0)


def winsorised(values: ArrayLike) -> np.ndarray:
    """With each outlier moved to the nearer end of the usual range."""
    return np.asarray(values, float).clip(*usual_range(values))
