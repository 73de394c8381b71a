"""BabyAI's "on your left" is meant from where the agent began, which no observation tells."""

from typing import Any

import gymnasium
import numpy as np


class StartInInfo(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds what the agent could know by counting its own moves.

    `info["from_start"]` is how far it has come to the right and ahead, as it first stood, and how
    many quarter turns it has made to the right.
    """

    def reset(self, **given: Any) -> Any:
        observation, info = self.env.reset(**given)
        level: Any = self.unwrapped
        self._origin, self._heading = np.array(level.agent_pos), level.agent_dir
        self._axes = np.array([level.right_vec, level.dir_vec])
        return observation, {**info, "from_start": (0, 0, 0)}

    def step(self, action: Any) -> Any:
        *outcome, info = self.env.step(action)
        level: Any = self.unwrapped
        moved = (self._axes @ (level.agent_pos - self._origin)).tolist()
        turns = int(level.agent_dir - self._heading) % 4
        return *outcome, {**info, "from_start": (*moved, turns)}
