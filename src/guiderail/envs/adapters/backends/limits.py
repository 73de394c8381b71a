"""The time limits that environments bring with them, and how `max_episode_steps` lifts them."""

import sys
from collections.abc import Iterator
from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit


def layers(env: Any) -> Iterator[Any]:
    """A Gymnasium environment's wrappers from the outside in, and then the environment itself."""
    yield env
    if isinstance(env, gymnasium.Wrapper | gymnasium.vector.VectorWrapper):
        yield from layers(env.env)


def is_a(env: Any, package: str, name: str) -> bool:
    """`isinstance` for a class of a package that need not be installed."""
    kinds = type(env).__mro__
    return any((k.__module__.partition(".")[0], k.__name__) == (package, name) for k in kinds)


def _limits(env: Any) -> Iterator[tuple[Any, str]]:
    """Each object that holds a limit, with the attribute's name."""
    core = env.unwrapped
    if isinstance(env, gymnasium.Env):
        yield from ((w, "_max_episode_steps") for w in layers(env) if isinstance(w, TimeLimit))
        if is_a(core, "minigrid", "MiniGridEnv"):
            yield core, "max_steps"
        return
    for game in (core, getattr(core, "env", None)):  # some of PettingZoo's keep their game inside
        if isinstance(getattr(game, "max_cycles", None), int):
            yield game, "max_cycles"


def has_time_limit(env: Any) -> bool:
    return any(_limits(env))


def lift_time_limits(env: Any, steps: int) -> None:
    """Let an episode last `steps`. Call it after each reset, where BabyAI sets its limit anew.

    A `TimeLimit` may count frames below a wrapper that skips some, so it is switched off. The other
    limits can enter the reward, so they are raised no further than needed.
    """
    for holder, name in _limits(env):
        wanted = sys.maxsize if isinstance(holder, TimeLimit) else steps
        setattr(holder, name, max(getattr(holder, name), wanted))
