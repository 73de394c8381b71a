"""How an episode goes wrong, in the two tasks with furniture."""

from guiderail.envs.manipulation.backends.scene import Sight
from guiderail.envs.manipulation.geometry import Z

UPRIGHT = 0.707


def failure(task: str, sight: Sight, *, carrying: bool) -> str | None:
    """`carrying` says that the object has been picked, and should be held."""
    if sight.unreachable:
        return "unreachable"
    if task == "open_drawer":
        if carrying:
            return None if sight.held else "lost_handle"
        return "collision" if sight.collided else None
    if task == "put_box":
        if sight.collided:
            return "collision"
        if sight.things["box"].axis(Z)[2] < UPRIGHT:
            return "tipped"
    return None
