"""guiderail's five simulators, by name."""

import re
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from guiderail.errors import GuiderailError, suggest
from guiderail.io.settings import S, fault_in_words

if TYPE_CHECKING:
    from guiderail.envs.core import JaxEnv

NAMES = ("say_select", "hanabi", "wildfire", "excavation", "manipulation")


def make(id: str, render_mode: str | None = None, **options: Any) -> Any:
    """One of the simulators, with the interface that its field uses.

    Say-Select and Hanabi are PettingZoo `AECEnv`s, and wildfire is a `ParallelEnv`. Excavation
    and manipulation are Gymnasium `Env`s.

    Args:
        id: `say_select`, `hanabi`, `wildfire`, `excavation` or `manipulation`. With a version,
            as in `hanabi-v0`, any other version is refused.
        render_mode: `rgb_array` or, for Say-Select and Hanabi, also `ansi` or `human`.
        options: The environment's own, which docs/reference/simulators.md lists.
    """
    if (name := _class_of(id).name) in ("excavation", "manipulation"):
        import gymnasium

        from guiderail.envs import gym

        return gymnasium.make(gym.IDS[name], render_mode=render_mode, **options)
    from guiderail.envs.interfaces.multi_agent import SimultaneousEnv, TurnBasedEnv

    env = make_jax(name, **options)
    return (SimultaneousEnv if env.simultaneous else TurnBasedEnv)(env, render_mode)


def make_jax(id: str, **options: Any) -> "JaxEnv":
    """One of the simulators as pure functions, for `jit` and `vmap`.

    Args:
        id: `say_select`, `hanabi`, `wildfire` or `excavation`, with or without a version.
        options: The environment's own, as `make` takes them.
    """
    if (kind := _class_of(id)).name == "manipulation":
        raise GuiderailError("manipulation runs in SAPIEN, and not in JAX; use `make`")
    env: JaxEnv = checked(kind, options, kind.name)
    return env


def checked(kind: type[S], options: dict[str, Any], name: str) -> S:
    try:
        return kind.model_validate(options)
    except ValidationError as errors:
        raise GuiderailError(f"{name}: {fault_in_words(errors)}") from None


def _class_of(id: str) -> Any:
    name, version = re.split(
        r"-v(?=\d+$)|$", str(id).lower().removeprefix("guiderail/"), maxsplit=1
    )
    if (name := name.replace("-", "_")) not in NAMES:
        raise GuiderailError(f"there is no environment '{id}'; {suggest(name, NAMES)}")
    kind = _load(name)
    if version and int(version) != kind.version:
        raise GuiderailError(f"there is no '{id}'; this guiderail has {name}-v{kind.version}")
    return kind


def _load(name: str) -> Any:
    """With import statements, so that a stage which makes one is seen to depend on its code."""
    match name:
        case "say_select":
            from guiderail.envs.say_select.env import SaySelect

            return SaySelect
        case "hanabi":
            from guiderail.envs.hanabi.env import Hanabi

            return Hanabi
        case "wildfire":
            from guiderail.envs.wildfire.env import Wildfire

            return Wildfire
        case "excavation":
            from guiderail.envs.excavation.env import Excavation

            return Excavation
    from guiderail.envs.manipulation.env import Manipulation

    return Manipulation
