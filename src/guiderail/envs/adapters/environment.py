"""A user's environment of any kind, from which batches are opened."""

import inspect
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from typing import Any, get_args

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from guiderail.envs.adapters.actions import actions_in, with_names
from guiderail.envs.adapters.backends.copies import Copies
from guiderail.envs.adapters.backends.drivers import Driver, GymnasiumDriver, ParallelDriver
from guiderail.envs.adapters.backends.limits import is_a
from guiderail.envs.adapters.backends.vector import Vector
from guiderail.envs.adapters.host import Backend, HostBatch
from guiderail.envs.adapters.inputs import Encoder
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user.goals import Goals
from guiderail.envs.adapters.user.hangs import warn_of_hangs
from guiderail.envs.adapters.user.user_code import FAULTS, brief, called, load, raised
from guiderail.envs.minigrid_start import StartInInfo
from guiderail.errors import GuiderailError
from guiderail.rl.interfaces import Envs, Phase, Step

PHASES = get_args(Phase)


class Environment:
    """It knows the spaces and the names of the actions. One copy is made at once, to read those."""

    def __init__(self, spec: EnvSpec) -> None:
        warn_of_hangs()
        self.spec, self.subject = spec, f"`environment`: {spec.title}:"
        first = self._adapter(num_envs=1, seed=0)
        self.backend: str = first.backend
        self.agents: int = first.agents
        self.is_batched = not isinstance(first, Driver)  # many copies cost little more than one
        self._pure = first if self.backend == "jax" else None
        if not self._pure:
            first.close()
        self.own_space = first.observation_space
        self.goals = Goals(spec.goals, self.own_space) if spec.goals else None
        self.space = self.goals.space if self.goals else self.own_space
        self.encoder = Encoder(self.own_space, spec.flatten, len(spec.goals))
        named = with_names(spec, first.action_space)
        self.names, self.actions = named.actions, actions_in(first.action_space, named)
        usual = spec.MAX_EPISODE if first.has_time_limit else spec.LONGEST
        self.limit = spec.max_episode_steps or usual

    @staticmethod
    def seed_of(phase: Phase, seed: int, episode: int) -> int:
        """What an episode is seeded with. Each phase has its own, and every arm gets the same."""
        entropy = np.random.SeedSequence([PHASES.index(phase), seed, episode])
        return int(entropy.generate_state(1)[0]) // 2

    @contextmanager
    def batch(self, num_envs: int, phase: Phase, seed: int, first: int = 0) -> Iterator[HostBatch]:
        """New copies on the host. A vector environment is seeded as the episode `first` is."""
        with closing(self._backend(num_envs, self.seed_of(phase, seed, first))) as backend:
            yield HostBatch(self, backend, phase, seed)

    def jax_batch(self, num_envs: int, seed: int) -> Envs | None:
        if not self._pure:
            return None
        from guiderail.envs.adapters.backends.jax_batch import JaxBatch

        return JaxBatch(self, self._pure, num_envs, self.seed_of("train", seed, 0))

    def shown(self, step: Step, row: int) -> Any:
        """One observation, with any goals that are achieved."""
        return self.goals.shown(step.obs[row], step.achieved[row]) if self.goals else step.obs[row]

    def _backend(self, num_envs: int, seed: int) -> Backend:
        if self._pure:
            from guiderail.envs.adapters.backends.jax_batch import FromPython

            return FromPython(self._pure, num_envs, self.subject, self.spec.masks)
        if self.is_batched:
            return self._adapter(num_envs, seed)  # type: ignore[no-any-return]
        drivers = [self._adapter(1, seed) for _ in range(num_envs)]
        if len({id(driver.env) for driver in drivers}) < num_envs:
            raise GuiderailError(
                f"{self.subject} gave the same object twice; it must make a new one in each call"
            )
        return Copies(drivers, self.subject, self.spec.masks)

    def _adapter(self, num_envs: int, seed: int) -> Any:
        """A new environment, behind the class for its interface."""
        spec, subject, made = self.spec, self.subject, _make(self.spec, num_envs, seed)
        if isinstance(made, VectorEnv) and is_a(made, "envpool", "EnvPoolMixin"):
            from guiderail.envs.adapters.backends.envpool import EnvPool

            return EnvPool(made, subject, spec)
        if isinstance(made, VectorEnv):
            return Vector(made, subject, spec, seed)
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
        from guiderail.envs.adapters.backends.pure import Gymnax, Ours
        from guiderail.envs.core import JaxEnv

        if isinstance(made, JaxEnv):
            return called(subject, Ours, made)
        env, *params = made if isinstance(made, tuple) and len(made) == 2 else (made,)
        if hasattr(env, "default_params"):
            given = params[0] if params else env.default_params
            return called(subject, Gymnax, env, given, spec.max_episode_steps)
        raise GuiderailError(
            f"`environment`: {spec.title} should return a gymnasium.Env or VectorEnv, a PettingZoo "
            f"ParallelEnv, a JaxEnv or a gymnax environment, not {brief(made)}"
        )


def _make(spec: EnvSpec, num_envs: int, seed: int) -> Any:
    """A function that takes `num_envs` makes a vector environment. It gets `seed` too, if asked."""
    name, subject = spec.title, f"`environment`: making {spec.title}"
    attribute = name.partition(":")[2]
    options = deepcopy(spec.options)  # a copy of the environment may edit what it is given
    if spec.registry or attribute.isidentifier() or callable(spec.environment):
        function, takes = load("environment", spec.registry or spec.environment), set[str]()
        with suppress(ValueError):  # a built-in function may have no signature
            takes = set(inspect.signature(function).parameters)
        if "num_envs" in takes:
            options = {"num_envs": num_envs} | ({"seed": seed} if "seed" in takes else {}) | options
        if name.startswith("envpool:") and spec.max_episode_steps:
            options.setdefault("max_episode_steps", spec.max_episode_steps)
        return called(subject, function, *([attribute] if spec.registry else []), **options)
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
