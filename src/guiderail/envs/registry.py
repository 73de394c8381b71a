"""guiderail's five simulators, by name."""

import re
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from guiderail.errors import GuiderailError, suggest
from guiderail.io.settings import S, fault_in_words

if TYPE_CHECKING:
    from guiderail.envs.core import JaxEnv

CLASSES = {
    "say_select": "say_select.env:SaySelect",
    "hanabi": "hanabi.env:Hanabi",
    "wildfire": "wildfire.env:Wildfire",
    "excavation": "excavation.env:Excavation",
    "manipulation": "manipulation.env:Manipulation",
}
GYMNASIUM_IDS = {
    "excavation": "guiderail/Excavation-v0",
    "manipulation": "guiderail/Manipulation-v0",
}


def make(id: str, render_mode: str | None = None, **options: Any) -> Any:
    """One of the simulators, with the interface that its field uses.

    Say-Select and Hanabi are PettingZoo `AECEnv`s, and wildfire is a `ParallelEnv`. Excavation
    and manipulation are Gymnasium `Env`s.

    Args:
        id: `say_select`, `hanabi`, `wildfire`, `excavation` or `manipulation`. With a version,
            as in `hanabi-v0`, any other version is refused.
        render_mode: `rgb_array` or, for Say-Select and Hanabi, also `ansi` or `human`.
        options: The environment's own, which docs/environments.md lists.
    """
    if (name := _class_of(id).name) in GYMNASIUM_IDS:
        import gymnasium

        module = "guiderail.envs.gym"
        return gymnasium.make(f"{module}:{GYMNASIUM_IDS[name]}", render_mode=render_mode, **options)
    from guiderail.envs.interfaces.multi_agent import SimultaneousEnv, TurnBasedEnv

    env = make_jax(name, **options)
    return (SimultaneousEnv if env.simultaneous else TurnBasedEnv)(env, render_mode)


def make_jax(id: str, **options: Any) -> "JaxEnv":
    """One of the simulators as pure functions, for `jit` and `vmap`.

    Args:
        id: As in `make`. Manipulation is not written in JAX.
        options: As in `make`.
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
    if (name := name.replace("-", "_")) not in CLASSES:
        raise GuiderailError(f"there is no environment '{id}'; {suggest(name, CLASSES)}")
    kind = resolve_name(f"{__package__}.{CLASSES[name]}")
    if version and int(version) != kind.version:
        raise GuiderailError(f"there is no '{id}'; this guiderail has {name}-v{kind.version}")
    return kind
