"""MiniGrid's own environments, with each view worked out once. That takes most of their time."""

from functools import cache
from typing import Any

MAX_VIEWS = 20_000  # that are kept for one id


@cache
def _views(id: str) -> dict[Any, Any]:
    return {}


def memoised(id: str) -> Any:
    """The same episodes as `gymnasium.make` gives. It is faster where the same rooms recur.

    Args:
        id: Such as `MiniGrid-DoorKey-5x5-v0`.
    """
    import gymnasium  # planning does without it

    env = gymnasium.make(f"minigrid:{id}", disable_env_checker=True)
    own: Any = env.unwrapped
    views, work_out = _views(id), own.gen_obs

    def gen_obs() -> dict[str, Any]:
        things = (cell and cell.encode() for cell in (*own.grid.grid, own.carrying))
        state = *own.agent_pos, own.agent_dir, *things
        if (image := views.get(state)) is None:
            image = work_out()["image"]
            if len(views) < MAX_VIEWS:
                views[state] = image
        return {"image": image.copy(), "direction": own.agent_dir, "mission": own.mission}

    own.gen_obs = gen_obs
    return env
