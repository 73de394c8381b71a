"""A prior that is paid as reward fades in the trainer's replay buffer too."""

from typing import Any, Self

import numpy as np

from guiderail.rl.external.callers import Env, callers, frames, is_a, place_in

STALE = 0.02  # the share by which the weight falls before stored rewards are written again


class StoredRewards:
    """One environment's rewards in a `ReplayBuffer`, as Stable-Baselines3 and CleanRL have it.

    Args:
        buffer: It has `rewards` by row and environment, and the row `pos` that is written next.
        column: The environment's place in its vector.
    """

    def __init__(self, buffer: Any, column: int) -> None:
        self._buffer, self._column, self._weight = buffer, column, np.inf
        self._rows = 0  # that are in use
        self._written = np.zeros(len(buffer.rewards), buffer.rewards.dtype)
        self._unguided, self._per_weight = np.zeros((2, len(buffer.rewards)))

    @classmethod
    def find(cls, env: Env) -> Self | None:
        """Call it in a step of `env`. The buffer is a variable of the loop that takes the step."""
        variables = (value for frame in frames() for value in list(frame.f_locals.values()))
        buffers = (value for value in variables if is_a(value, "ReplayBuffer"))
        buffer = next((b for b in buffers if hasattr(b, "pos") and hasattr(b, "rewards")), None)
        if buffer is None or not (
            isinstance(buffer.rewards, np.ndarray) and buffer.rewards.ndim == 2
        ):
            return None
        places = (place_in(caller, env) for caller in callers())
        column = next((place for place in places if place is not None), 0)
        return cls(buffer, column) if column < buffer.rewards.shape[1] else None

    def note(self, paid: float, per_weight: float, weight: float) -> None:
        """Call it in each step, before the trainer stores what was `paid`.

        Args:
            paid: The step's whole reward.
            per_weight: The prior's part of it, at a weight of 1.
            weight: The prior's, now.
        """
        if weight < (1 - STALE) * self._weight:
            self._fade_to(weight)
        row = self._buffer.pos
        self._written[row], self._per_weight[row] = paid, per_weight
        self._unguided[row], self._rows = paid - weight * per_weight, max(self._rows, row + 1)

    def _fade_to(self, weight: float) -> None:
        """A row that holds anything but what this environment paid is left alone."""
        stored = self._buffer.rewards[: self._rows, self._column]
        rows = np.flatnonzero(stored == self._written[: self._rows])
        stored[rows] = self._written[rows] = self._unguided[rows] + weight * self._per_weight[rows]
        self._weight = weight
