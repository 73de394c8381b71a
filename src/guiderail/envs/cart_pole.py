"""CartPole with its velocities hidden, so that a policy needs memory, and words for it."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

__all__ = ["ACTIONS", "describe", "rule", "without_velocities"]

ACTIONS = ("push left", "push right")
POSITIONS = np.array(
    [1, 0, 1, 0], np.float32
)  # of the cart's place, its speed, the angle, its spin
ANGLES = 0.03, 0.1
LEANS = "very slightly", "clearly", "far"
SWINGS = 0.004, 0.015  # radians a step
PACES = "very slowly", "steadily", "fast"


class _WithoutVelocities(gymnasium.ObservationWrapper[Any, Any, Any]):
    """The `info` has `swing`: how the pole's angle has changed since the last observation."""

    def observation(self, observation: Any) -> Any:
        return observation * POSITIONS

    def reset(self, **keys: Any) -> Any:
        observation, info = super().reset(**keys)
        self._angle = observation[2]
        return observation, info | {"swing": 0.0}

    def step(self, action: Any) -> Any:
        observation, *rest, info = super().step(action)
        swing, self._angle = float(observation[2] - self._angle), observation[2]
        return observation, *rest, info | {"swing": swing}


def without_velocities() -> gymnasium.Env[Any, Any]:
    """The task that RL Baselines3 Zoo calls `CartPoleNoVel-v1`. Both velocities read 0."""
    return _WithoutVelocities(gymnasium.make("CartPole-v1"))


def describe(observation: Sequence[float], info: Mapping[str, Any]) -> str:
    """How the pole leans, and how it has moved since the last step, which a policy must remember.

    Args:
        observation: From `without_velocities`.
        info: That step's.
    """
    angle, swing = observation[2], info["swing"]
    lean = f"The pole leans {LEANS[bisect(ANGLES, abs(angle))]} to the {_side(angle)}."
    return f"{lean} It is swinging {PACES[bisect(SWINGS, abs(swing))]} to the {_side(swing)}."


def rule(observation: Sequence[float], info: Mapping[str, Any]) -> str:
    """It pushes the cart under where the pole will soon be.

    Args:
        observation: As in `describe`.
        info: As in `describe`.
    """
    return f"push {_side(observation[2] + 10 * info['swing'])}"


def _side(amount: float) -> str:
    return "right" if amount > 0 else "left"
