"""BabyAI's "on your left" is meant from where the agent began, which no observation tells."""

from typing import Any

import gymnasium

HEADINGS = (1, 0), (0, 1), (-1, 0), (0, -1)  # MiniGrid's directions, clockwise


def from_start(origin: Any, heading: int, place: Any, direction: int) -> tuple[int, int, int]:
    """How far an agent has come to the right and ahead, as it first stood, and its right turns."""
    x, y, (east, south) = int(place[0] - origin[0]), int(place[1] - origin[1]), HEADINGS[heading]
    right, ahead = y * east - x * south, x * east + y * south
    return right, ahead, int(direction - heading) % 4


class StartInInfo(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds `info["from_start"]`, which the agent could know by counting its own moves."""

    def reset(self, **given: Any) -> Any:
        observation, info = self.env.reset(**given)
        level: Any = self.unwrapped
        self._start = tuple(level.agent_pos), level.agent_dir
        return observation, {**info, "from_start": (0, 0, 0)}

    def step(self, action: Any) -> Any:
        *outcome, info = self.env.step(action)
        level: Any = self.unwrapped
        moved = from_start(*self._start, level.agent_pos, level.agent_dir)
        return *outcome, {**info, "from_start": moved}
