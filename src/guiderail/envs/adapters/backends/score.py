"""The score that an environment records for itself, below wrappers that clip or split its game."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import RecordEpisodeStatistics

from guiderail.envs.adapters.backends.limits import is_a, layers


def recorded_score(info: Mapping[str, Any]) -> float | None:
    """`info["episode"]["r"]`, if that is one finite number."""
    record = info.get("episode")
    score = np.asarray(record.get("r") if isinstance(record, Mapping) else None)
    is_number = score.size == 1 and score.dtype.kind in "iuf" and np.isfinite(score).all()
    return float(score.item()) if is_number else None


class Game(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It sits just below a recorder, and counts what that counts.

    A recorder reports only at a game's own end. This also has the score of one that was cut short.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.score = self.previous_score = 0.0
        self.resets, self.over, self.resigning = 0, True, False

    @classmethod
    def inside(cls, env: gymnasium.Env[Any, Any]) -> "Game | None":
        """Insert one below the innermost `RecordEpisodeStatistics` or `Monitor`, if any."""
        for layer in reversed([*layers(env)]):
            is_monitor = is_a(layer, "stable_baselines3", "Monitor")
            if is_monitor or isinstance(layer, RecordEpisodeStatistics):
                game = layer.env = layer.env if isinstance(layer.env, cls) else cls(layer.env)
                return game
        return None

    def reset(self, **given: Any) -> Any:
        self.previous_score, self.score = self.score, 0.0
        self.resets, self.over = self.resets + 1, False
        self._observation, self._info = self.env.reset(**given)
        return self._observation, self._info

    def step(self, action: Any) -> Any:
        if self.resigning:  # to the wrappers above, time has run out
            self.over = True
            return deepcopy(self._observation), 0.0, False, True, dict(self._info)
        self._observation, reward, terminated, truncated, self._info = self.env.step(action)
        self.score += np.asarray(reward, float).item()
        self.over = terminated or truncated
        if self.over and (score := recorded_score(self._info)) is not None:
            self.score = score
        return self._observation, reward, terminated, truncated, self._info
