"""Learning curves, from the episodes that end during training."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float

from guiderail.rl.rollout import UNHELPED, Rollout

POINTS = 40  # on a learning curve
FEWEST, MOST = 16, 256  # episodes in one

# The step on which each began, that on which it ended, its return, and perhaps the sum of its
# shaping, in units of reward. Steps count from 0.
Episodes = Float[np.ndarray, "episodes measures"]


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


class EpisodeLog(NamedTuple):
    """The episodes of training so far. Those in which a guide might take over are left out."""

    table: Episodes
    shaping: Float[np.ndarray, " rows"]  # the sum in each episode that is under way
    steps: Float[np.ndarray, "2"]  # those that a guide took, and all

    @classmethod
    def empty(cls, rows: int, *, shaped: bool) -> Self:
        return cls(np.zeros((0, 4 if shaped else 3)), np.zeros(rows), np.zeros(2))

    @property
    def taken_over(self) -> float:
        return float(self.steps[0] / self.steps[1])

    def after(
        self, rollout: Rollout, agents: int, start: int, width: int
    ) -> tuple["EpisodeLog", np.ndarray]:
        """With a rollout that began at the step `start`. Also gives its episodes' returns."""
        num_envs, steps, running = len(self.shaping) // agents, self.steps, self.shaping
        was_playing = rollout.active.reshape(-1, agents).any(axis=1)
        over, time, score, episode = (
            part[:, ::agents].ravel()
            for part in (rollout.over, rollout.time, rollout.score, rollout.episode)
        )
        counted = over & was_playing
        if rollout.taken_over is not None:
            counted &= episode % UNHELPED == 0
            steps = steps + np.array([rollout.taken_over.sum(), rollout.active.sum()])
        ended = start + np.flatnonzero(counted)
        columns = [ended - (time[counted] - 1) * num_envs, ended, score[counted]]
        if rollout.shaping is not None:
            sums = running + rollout.shaping.cumsum(axis=0, dtype=float)
            last_end = np.maximum.accumulate(rollout.over * np.arange(1, len(sums) + 1)[:, None])
            paid_out = np.take_along_axis(np.vstack([0 * running, sums]), last_end, axis=0)
            running, sums[1:] = sums[-1] - paid_out[-1], sums[1:] - paid_out[:-1]
            columns.append(sums.reshape(-1, agents)[counted].mean(axis=1))
        table = thinned(np.concatenate([self.table, np.column_stack(columns)]), width)
        return EpisodeLog(table, running, steps), score[counted]


def thinned(episodes: Episodes, width: int) -> Episodes:
    """In the order in which they began, and only those that `learning_curve` may use."""
    ordered = episodes[np.argsort(episodes[:, 0])]
    stretch = ordered[:, 0] // width
    kept: Episodes = ordered[np.arange(len(ordered)) - np.searchsorted(stretch, stretch) < MOST]
    return kept


def learning_curve(
    episodes: Episodes, steps: int, width: int, taken_over: float | None = None, unit: float = 1.0
) -> pd.DataFrame:
    """For each stretch of `width` steps, the mean return of the next episodes to begin.

    Choosing episodes by when they end would favour the short ones. So would letting their own
    lengths decide how many are taken, so a point takes as many as began in the stretch before.
    `episodes` must hold all that began, also those that were under way when training stopped.
    Where a guide has `taken_over` a share of the steps, it holds only those that had no help. A
    point then takes fewer, so that it looks no further ahead than another arm's. `unit` is the size
    of a unit of reward.
    """
    begun, ended, *measures = thinned(episodes, width).T
    starts, fewest = range(0, steps, width), FEWEST if taken_over is None else FEWEST // UNHELPED
    rows, count = list[tuple[float, ...]](), fewest
    for start, first in zip(starts, np.searchsorted(begun, starts), strict=True):
        step, taken = min(start + width, steps), slice(first, first + count)
        if len(begun[taken]) >= fewest or not rows:
            true, *shaping = (measure[taken].mean() for measure in measures)
            shaped = (true + unit * extra for extra in shaping)
            rows.append((step, true, int(ended[taken].max()) + 1, *shaped))
        else:
            rows.append((step, *rows[-1][1:]))
        count = max(fewest, int(np.searchsorted(begun, step) - first))
    curve = pd.DataFrame(rows, columns=["step", "return", "ended", "shaped_return"][: len(rows[0])])
    return curve if taken_over is None else curve.assign(taken_over=taken_over)
