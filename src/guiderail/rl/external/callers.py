"""What stands round an environment that a user's trainer holds.

Gymnasium gives an environment no link to its wrappers, its vector environment or its learner. They
are all on the call stack when it is reset or stepped, and that is where they are looked for.
"""

import inspect
from collections.abc import Iterator
from functools import lru_cache
from types import FrameType
from typing import Any

import gymnasium

Env = gymnasium.Env[Any, Any]


def frames() -> Iterator[FrameType]:
    """From the innermost call outwards."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


def callers() -> list[Any]:
    """The objects whose `reset` or `step` is under way, each once."""
    methods = (f for f in frames() if f.f_code.co_name in ("reset", "step", "step_wait"))
    found = (frame.f_locals.get("self") for frame in methods)
    return list({id(caller): caller for caller in found}.values())


def is_a(thing: object, *names: str) -> bool:
    """As `isinstance`, by the names of classes that guiderail does not import."""
    kind: type = type(thing)
    return not _class_names(kind).isdisjoint(names)


@lru_cache(maxsize=1024)
def _class_names(kind: type) -> frozenset[str]:
    return frozenset(base.__name__ for base in kind.__mro__)


def place_in(holder: Any, env: Env) -> int | None:
    """Which copy `env` is, in a vector environment of this process. None, if it is not in one."""
    vector: Any = getattr(holder, "unwrapped", None)
    copies = vector.envs if is_a(vector, "DummyVecEnv", "SyncVectorEnv") else ()
    return next((at for at, copy in enumerate(copies) if copy.unwrapped is env.unwrapped), None)
