"""From an environment's name to a driver for its interface."""

from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit

from guiderail.envs.adapters.drivers import Driver, GymnasiumDriver, ParallelDriver
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user_code import FAULTS, brief, called, load, raised
from guiderail.errors import GuiderailError


def make_driver(spec: EnvSpec, subject: str) -> Driver:
    made, is_id = _make(spec)
    if isinstance(made, gymnasium.Env):
        limit = None if is_id else spec.max_episode_steps
        return GymnasiumDriver(TimeLimit(made, limit) if limit else made, subject, spec.masks)
    from pettingzoo import AECEnv, ParallelEnv

    if isinstance(made, ParallelEnv):
        return ParallelDriver(made, subject)
    if isinstance(made, AECEnv):
        raise GuiderailError(
            f"{subject} its agents take turns, in PettingZoo's AEC interface. Name its "
            "`parallel_env` or, for a game of guiderail's, write `guiderail:hanabi`"
        )
    from guiderail.envs.adapters.pure import Gymnax, Ours, PureDriver
    from guiderail.envs.core import JaxEnv

    if isinstance(made, JaxEnv):
        return PureDriver(called(subject, Ours, made), subject)
    env, *params = made if isinstance(made, tuple) and len(made) == 2 else (made,)
    if hasattr(env, "default_params"):
        return PureDriver(called(subject, Gymnax, env, *params or [env.default_params]), subject)
    raise GuiderailError(
        f"`environment`: {spec.environment} should return one gymnasium.Env, a PettingZoo "
        f"ParallelEnv, a JaxEnv or a gymnax environment, not {brief(made)}"
    )


def _make(spec: EnvSpec) -> tuple[Any, bool]:
    """Also says whether Gymnasium's registry made it, with the time limit."""
    name, subject = spec.environment, f"`environment`: making {spec.environment}"
    attribute = name.partition(":")[2]
    if spec.registry:
        return called(subject, load("environment", spec.registry), attribute, **spec.options), False
    if attribute.isidentifier():
        return called(subject, load("environment", name), **spec.options), False
    options = {"disable_env_checker": True, "max_episode_steps": spec.max_episode_steps}
    try:
        return gymnasium.make(name, **options | spec.options), True  # type: ignore[arg-type]
    except gymnasium.error.UnregisteredEnv as error:
        raise GuiderailError(
            f"`environment`: Gymnasium knows no id '{name}' ({error}). Write `module:Id-v0` if a "
            "module registers it, as in `minigrid:MiniGrid-Empty-5x5-v0`, or `module:function` "
            "for one that makes it"
        ) from None
    except FAULTS as error:
        raise GuiderailError(f"{subject} {raised(error)}") from None
