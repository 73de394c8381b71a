"""Whether an observation is new to its episode. Continuous ones never recur, so near is enough."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from guiderail.guidance.situations import random_episodes
from guiderail.rl.outliers import usual_range

if TYPE_CHECKING:
    from guiderail.envs import CheckedEnv

MAX_SAMPLES = 2000  # steps of random play
RECURRING = 0.25  # the share of random steps that repeat an observation, where they are discrete
NEAR = 5  # steps; observations are near if random play usually goes further in so many


def resolution(env: "CheckedEnv", samples: int) -> dict[str, Any]:
    """The arguments of `Visited`, from random play. Discrete observations need none."""
    episodes: list[list[np.ndarray]] = []
    for _ in random_episodes(env, min(samples, MAX_SAMPLES), named=True):
        if not env.steps:
            episodes.append([])
        episodes[-1].append(env.agents[0].inputs)
    distinct = sum(len({inputs.tobytes() for inputs in episode}) for episode in episodes)
    if distinct < (1 - RECURRING) * sum(map(len, episodes)):
        return {}
    low, high = usual_range(np.concatenate(episodes))
    widths = np.where(high > low, high - low, 1)
    paths = [np.array(episode) / widths for episode in episodes]
    moves = np.concatenate([np.linalg.norm(p[NEAR:] - p[:-NEAR], axis=1) for p in paths])
    if not moves.any():
        return {}
    return {"widths": widths.tolist(), "radius": float(np.median(moves[moves > 0]))}


class Visited:
    """The observations of one episode.

    Args:
        widths: Divide each input, so that its unit does not matter.
        radius: An observation within this distance of an earlier one that was new is not new.
            At 0, it must be the same.
    """

    def __init__(self, widths: Sequence[float] = (), radius: float = 0.0) -> None:
        self._widths, self._radius = np.array(widths, np.float32), radius
        self._hashes, self._points = set[int](), np.zeros((0, len(widths)), np.float32)

    def is_new(self, inputs: np.ndarray) -> bool:
        """It then counts as visited."""
        if (key := hash(inputs.tobytes())) in self._hashes:
            return False
        self._hashes.add(key)
        if self._radius:
            point = inputs / self._widths
            if (np.linalg.norm(self._points - point, axis=1) <= self._radius).any():
                return False
            self._points = np.vstack([self._points, point])
        return True
