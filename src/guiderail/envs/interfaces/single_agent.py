"""Gymnasium's interface, for a pure environment with one player."""

from typing import Any

import gymnasium
import numpy as np

from guiderail.envs.core import JaxEnv
from guiderail.envs.interfaces.stepper import Stepper


class SingleAgentEnv(gymnasium.Env[Any, Any]):
    def __init__(self, env: JaxEnv, render_mode: str | None = None) -> None:
        self._stepper = Stepper(env, render_mode)
        self.metadata, self.render_mode = self._stepper.metadata, render_mode
        self.observation_space, self.action_space = env.observation_space(), env.action_space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._stepper.reset(self.np_random)
        return self._stepper.observation(0), {"action_mask": self._stepper.timestep.masks[0]}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._stepper.step(self._stepper.checked(action))
        timestep = self._stepper.timestep
        terminated, truncated = bool(timestep.terminated[0]), bool(timestep.truncated)
        info = {"action_mask": timestep.masks[0], "is_success": terminated}
        return self._stepper.observation(0), float(timestep.rewards[0]), terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """As sb3-contrib's MaskablePPO asks for it."""
        return np.array(self._stepper.timestep.masks[0], bool)

    def render(self) -> Any:
        return self._stepper.render()
