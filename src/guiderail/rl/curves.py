"""Learning curves, from the episodes that end during training."""

from collections.abc import Mapping, Sequence

import pandas as pd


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
