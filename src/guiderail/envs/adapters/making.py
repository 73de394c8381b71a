"""From an environment's name to a driver for its interface."""

from copy import deepcopy
from typing import Any

import gymnasium

from guiderail.envs.adapters.drivers import Driver, GymnasiumDriver, ParallelDriver
from guiderail.envs.adapters.limits import is_a
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user_code import FAULTS, brief, called, load, raised
from guiderail.envs.minigrid_start import StartInInfo
from guiderail.errors import GuiderailError


def make_driver(spec: EnvSpec, subject: str) -> Driver:
    made = _make(spec)
    if isinstance(made, gymnasium.Env):
        is_babyai = is_a(made.unwrapped, "minigrid", "RoomGridLevel")
        return GymnasiumDriver(StartInInfo(made) if is_babyai else made, subject, spec)
    from pettingzoo import AECEnv, ParallelEnv

    if isinstance(made, ParallelEnv):
        return ParallelDriver(made, subject, spec)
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
        given = params[0] if params else env.default_params
        return PureDriver(called(subject, Gymnax, env, given, spec.max_episode_steps), subject)
    raise GuiderailError(
        f"`environment`: {spec.environment} should return one gymnasium.Env, a PettingZoo "
        f"ParallelEnv, a JaxEnv or a gymnax environment, not {brief(made)}"
    )


def _make(spec: EnvSpec) -> Any:
    name, subject = spec.environment, f"`environment`: making {spec.environment}"
    attribute = name.partition(":")[2]
    options = deepcopy(spec.options)  # a copy of the environment may edit what it is given
    if spec.registry:
        return called(subject, load("environment", spec.registry), attribute, **options)
    if attribute.isidentifier():
        return called(subject, load("environment", name), **options)
    usual: dict[str, Any] = {
        "disable_env_checker": True,
        "max_episode_steps": spec.max_episode_steps,
    }
    try:
        return gymnasium.make(name, **usual | options)
    except gymnasium.error.UnregisteredEnv as error:
        raise GuiderailError(
            f"`environment`: Gymnasium knows no id '{name}' ({error}). Write `module:Id-v0` if a "
            "module registers it, as in `minigrid:MiniGrid-Empty-5x5-v0`, or `module:function` "
            "for one that makes it"
        ) from None
    except FAULTS as error:
        raise GuiderailError(f"{subject} {raised(error)}") from None
