"""The unit of reward. Learners and guidance count in it, so that its size changes nothing."""

from itertools import accumulate
from statistics import median_low
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float

from guiderail.rl.scaling.outliers import usual_range

DISCOUNT = 0.99  # of the returns whose size is measured
FAR = 10  # times the median; an episode whose return is larger is an outlier
RECENT = 9  # rollouts
HEADROOM = 50  # the most units that a usual return may have


def typical_return(episodes: list[list[float]]) -> float:
    """The root mean square of the running return, from each episode's first reward on.

    Outliers are left out, among the rewards and among the episodes. If no reward remains, it is 0.

    Args:
        episodes: The rewards of each.
    """
    low, high = usual_range(np.concatenate(episodes))
    earning = (np.trim_zeros(np.clip(rewards, low, high), "f") for rewards in episodes)
    squares = [_running(rewards) ** 2 for rewards in earning if len(rewards)]
    if not squares:
        return 0.0
    limit = FAR**2 * median_low(episode.mean() for episode in squares)
    usual = [episode for episode in squares if episode.mean() <= limit]
    return float(np.sqrt(np.concatenate(usual).mean()))


def _running(rewards: np.ndarray) -> np.ndarray:
    return np.array(list(accumulate(rewards, lambda total, reward: DISCOUNT * total + reward)))


class RewardUnit(NamedTuple):
    """Random play's typical return. If that is nothing, or next to nothing, training gives it.

    Attributes:
        surveyed: From `typical_return`.
        recent: The largest running return in each of the last rollouts that earned anything.
    """

    surveyed: float
    recent: Float[np.ndarray, " rollouts"]

    @classmethod
    def of(cls, surveyed: float) -> Self:
        return cls(surveyed, np.full(RECENT if surveyed else 0, surveyed))

    @property
    def size(self) -> float:
        """It is 0 until something has been earned."""
        trained = median_low(self.recent.tolist() or [0.0])
        return float(max(self.surveyed, trained / HEADROOM) if self.surveyed else trained)

    def after(
        self, rewards: Float[np.ndarray, "time agents"], done: Bool[np.ndarray, "time agents"]
    ) -> Self:
        """With one more rollout taken into account."""
        running = np.array(rewards, float)
        if not running.any():
            return self
        carried, span = DISCOUNT * ~done[:-1], 1  # into each later step, from `span` steps before
        while span < len(running):
            running[span:] += carried * running[:-span]
            carried, span = carried[span:] * carried[:-span], 2 * span
        return self._replace(recent=np.append(self.recent, abs(running).max())[-RECENT:])
