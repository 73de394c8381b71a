"""A user's monitors log the environment's own returns, and only the episodes of training."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium

from guiderail.rl.external.callers import Env, callers, is_a, place_in

# Stable-Baselines3's and Gymnasium's, for one environment or a vector of them.
MONITORS = ("Monitor", "VecMonitor", "RecordEpisodeStatistics")


@contextmanager
def unmonitored(outer: gymnasium.Wrapper[Any, Any, Any, Any]) -> Iterator[None]:
    """Meanwhile, steps go round any monitor or video recorder inside `outer`."""
    links: list[tuple[Any, Env]] = []
    layer: Env = outer
    while isinstance(layer, gymnasium.Wrapper):
        links.append((layer, layer.env))
        while isinstance(layer.env, gymnasium.Wrapper) and is_a(
            layer.env, *MONITORS, "RecordVideo"
        ):
            layer.env = layer.env.env
        layer = layer.env
    try:
        yield
    finally:
        for wrapper, inner in links:
            wrapper.env = inner


class _CorrectedRewards(list[float]):
    """Stands for a `Monitor`'s list of the episode's rewards."""

    correction = 0.0

    def append(self, reward: float) -> None:
        super().append(reward + self.correction)


class OuterMonitors:
    """Those that are wrapped round a guided environment. They would sum its shaped rewards.

    Args:
        env: It is being reset.
    """

    def __init__(self, env: Env) -> None:
        self._lists: list[_CorrectedRewards] = []
        self._totals: list[tuple[Any, int | None]] = []  # a monitor, and any place in its vector
        for monitor in (caller for caller in callers() if is_a(caller, *MONITORS)):
            place = place_in(monitor, env)
            if place is None and getattr(monitor, "unwrapped", None) is not env.unwrapped:
                continue
            if is_a(monitor, "Monitor"):
                monitor.rewards = _CorrectedRewards()
                self._lists.append(monitor.rewards)
            else:
                self._totals.append((monitor, place))

    def correct(self, correction: float) -> None:
        """Add this to the reward that they are about to see."""
        for rewards in self._lists:
            rewards.correction = correction
        for monitor, place in self._totals:
            if place is None:
                monitor.episode_returns += correction
            else:
                monitor.episode_returns[place] += correction
