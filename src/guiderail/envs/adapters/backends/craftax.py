"""Craftax's games, without their own reset, which would make a new world at every step."""

from typing import Any

from craftax.craftax_env import make_craftax_env_from_name


def make(id: str, **params: Any) -> tuple[Any, Any]:
    """The environment and its parameters, as `gymnax.make` gives them."""
    env = make_craftax_env_from_name(id, auto_reset=False)
    return env, env.default_params.replace(**params)
