"""One copy of the user's environment, behind checks that explain what is wrong with it."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, flatdim, flatten
from gymnasium.wrappers import TimeLimit
from jaxtyping import Bool, Float

from guiderail.envs.adapters.actions import actions_in
from guiderail.envs.adapters.hangs import warn_of_hangs
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user_code import FAULTS, brief, load, raised
from guiderail.errors import GuiderailError

Phase = Literal["sample", "train", "test"]
PHASES: tuple[Phase, ...] = ("sample", "train", "test")
MAX_INPUTS = 100_000
MASK = "action_mask"


class Outcome(NamedTuple):
    reward: float
    terminated: bool
    truncated: bool  # time ran out, and the task would have gone on


def is_factory(name: str) -> bool:
    return name.partition(":")[2].isidentifier()


def _make(spec: EnvSpec) -> gymnasium.Env[Any, Any]:
    name, limit = spec.environment, spec.max_episode_steps
    factory = load("environment", name) if is_factory(name) else None
    try:
        if not factory:
            options: dict[str, Any] = {"disable_env_checker": True, "max_episode_steps": limit}
            options |= spec.options
            return gymnasium.make(name, **options)
        made = factory(**spec.options)
    except gymnasium.error.UnregisteredEnv as error:
        raise GuiderailError(
            f"`environment`: Gymnasium knows no id '{name}' ({error}). Write `module:Id-v0` if a "
            "module registers it, or `module:function` for one that makes it"
        ) from None
    except FAULTS as error:
        raise GuiderailError(f"`environment`: making {name} {raised(error)}") from None
    if not isinstance(made, gymnasium.Env):
        raise GuiderailError(
            f"`environment`: {name} should return a gymnasium.Env, not {brief(made)}"
        )
    return TimeLimit(made, limit) if limit else made


def _has_time_limit(env: gymnasium.Env[Any, Any]) -> bool:
    wrapped = isinstance(env, gymnasium.Wrapper) and _has_time_limit(env.env)
    return wrapped or isinstance(env, TimeLimit)


class CheckedEnv(AbstractContextManager["CheckedEnv"]):
    """One copy of a user's environment, as `guiderail.rl.learn` takes it. Use it in a `with`.

    Whatever breaks Gymnasium's contract gives a message that names the cause.

    Args:
        spec: Which environment.
    """

    observation: Any
    inputs: Float[np.ndarray, "inputs"]  # the observation, flat
    legal: Bool[np.ndarray, "names"]
    steps: int  # of this episode
    episode_return: float

    def __init__(self, spec: EnvSpec) -> None:
        warn_of_hangs()
        self._spec, self._env = spec, _make(spec)
        self._longest = spec.MAX_EPISODE if _has_time_limit(self._env) else spec.LONGEST
        self.space = self._call("observation_space", getattr, self._env, "observation_space")
        self.actions = actions_in(
            self._call("action_space", getattr, self._env, "action_space"), spec
        )
        self.num_actions, self.points = len(spec.actions), self.actions.points
        self._all = np.ones(len(spec.actions), bool)
        self._asks_mask = self._env.has_wrapper_attr("action_masks")
        self._size = flatdim(self.space) if self.space.is_np_flattenable else math.inf
        if self._size > MAX_INPUTS:
            raise GuiderailError(
                f"`environment`: its observations are {brief(self.space)}, which do not flatten to "
                f"at most {MAX_INPUTS:,} numbers; wrap it so that they do"
            )

    def __exit__(self, *_: object) -> None:
        self._env.close()

    @property
    def endless(self) -> bool:
        """This episode was cut off by guiderail's own limit."""
        return self.steps >= self._longest

    def reset(self, phase: Phase, seed: int, episode: int) -> None:
        """Begin an episode. Every arm gets the same ones.

        Args:
            phase: `sample`, `train` or `test`. Each has episodes of its own.
            seed: The run's.
            episode: Its number in the run.
        """
        own = np.random.SeedSequence([PHASES.index(phase), seed, episode]).generate_state(1)[0]
        given = self._call("reset", self._env.reset, seed=int(own) // 2)
        if not (isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], Mapping)):
            raise self._fault(f"reset should return (observation, info), not {brief(given)}")
        self.steps, self.episode_return = 0, 0.0
        self._see(*given, over=False)

    def step(self, action: np.ndarray) -> Outcome:
        """Act. Gives the reward, and whether the episode terminated or was truncated.

        Args:
            action: The place of a named action or, if they are continuous, a point from -1 to 1.
        """
        given = self._call("step", self._env.step, self.actions.for_environment(action))
        try:
            observation, reward, terminated, truncated, info = given
            reward = np.asarray(reward, float).item()
        except (TypeError, ValueError):
            raise self._fault(
                "step should return (observation, reward, terminated, truncated, info), not "
                + brief(given)
            ) from None
        if not math.isfinite(reward):
            raise self._fault(f"gave a reward of {reward}")
        self.steps, self.episode_return = self.steps + 1, self.episode_return + reward
        outcome = Outcome(
            reward, bool(terminated), not terminated and bool(truncated or self.endless)
        )
        self._see(observation, info, over=outcome.terminated or outcome.truncated)
        return outcome

    def _see(self, observation: Any, info: Mapping[str, Any], *, over: bool) -> None:
        self.observation = observation
        try:
            self.inputs = np.array(flatten(self.space, observation), np.float32)
            fits = len(self.inputs) == self._size and np.isfinite(self.inputs).all()
        except (TypeError, ValueError, LookupError):
            fits = False
        if not fits:
            raise self._fault(f"gave {brief(observation)}, which is not in {brief(self.space)}")
        self.legal = self._all if over or not self._spec.masks else self._mask(observation, info)

    def _mask(self, observation: Any, info: Mapping[str, Any]) -> np.ndarray:
        """In the info, in the observation, or from a method: libraries differ."""
        mask = info.get(MASK, observation.get(MASK) if isinstance(observation, dict) else None)
        if mask is None and self._asks_mask:
            mask = self._call("action_masks", self._env.get_wrapper_attr("action_masks"))
        if mask is None:
            return self._all
        space = self.actions.space
        if not isinstance(space, Discrete) or np.shape(mask) != (space.n,):
            raise self._fault(
                f"its action mask {brief(mask)} should have one value for each Discrete action; "
                "`masks: false` ignores it"
            )
        legal = np.array(mask, bool)[np.subtract(self.actions.named, space.start)]
        if not legal.any():
            raise self._fault(f"its mask allows none of `actions` at {brief(observation)}")
        return legal

    def _call(self, name: str, function: Callable[..., Any], *given: Any, **named: Any) -> Any:
        try:
            return function(*given, **named)
        except FAULTS as error:
            raise self._fault(f"{name} {raised(error)}") from None

    def _fault(self, message: str) -> GuiderailError:
        return GuiderailError(f"`environment`: {self._spec.environment}: {message}")
