"""Learning curves, from the episodes that end during training."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float

POINTS = 40  # on a learning curve
FEWEST, MOST = 16, 256  # episodes in one

# The step on which each began, that on which it ended, and its return. Steps count from 0.
Episodes = Float[np.ndarray, "episodes 3"]


def episode_means(step: int, episodes: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """A row for `loop.train`: the step, the count of `episodes`, and the mean of each measure.

    Args:
        step: When they ended.
        episodes: One or more, each with the same measures.
    """
    means = {name: sum(one[name] for one in episodes) / len(episodes) for name in episodes[0]}
    return {"step": step, "episodes": len(episodes)} | means


def mean_by_step(rows: pd.DataFrame) -> pd.DataFrame:
    """Joins rows that have the same step, weighting each by its episodes.

    Args:
        rows: As `episode_means` gives them.
    """
    totals = rows.drop(columns=["step", "episodes"]).mul(rows["episodes"], axis=0)
    points = totals.assign(episodes=rows["episodes"]).groupby(rows["step"]).sum(min_count=1)
    return points.div(points["episodes"], axis=0).assign(episodes=points["episodes"]).reset_index()


def thinned(episodes: Episodes, width: int) -> Episodes:
    """In the order in which they began, and only those that `learning_curve` may use."""
    ordered = episodes[np.argsort(episodes[:, 0])]
    stretch = ordered[:, 0] // width
    kept: Episodes = ordered[np.arange(len(ordered)) - np.searchsorted(stretch, stretch) < MOST]
    return kept


def learning_curve(episodes: Episodes, steps: int, width: int) -> pd.DataFrame:
    """For each stretch of `width` steps, the mean return of the next episodes to begin.

    Choosing episodes by when they end would favour the short ones. So would letting their own
    lengths decide how many are taken, so a point takes as many as began in the stretch before.
    `episodes` must hold all that began, also those that were under way when training stopped.
    """
    begun, ended, returns = thinned(episodes, width).T
    starts = range(0, steps, width)
    rows, count = list[tuple[int, float, int]](), FEWEST
    for start, first in zip(starts, np.searchsorted(begun, starts), strict=True):
        step, taken = min(start + width, steps), slice(first, first + count)
        if len(returns[taken]) >= FEWEST or not rows:
            rows.append((step, returns[taken].mean(), int(ended[taken].max()) + 1))
        else:
            rows.append((step, *rows[-1][1:]))
        count = max(FEWEST, int(np.searchsorted(begun, step) - first))
    return pd.DataFrame(rows, columns=["step", "return", "ended"])
