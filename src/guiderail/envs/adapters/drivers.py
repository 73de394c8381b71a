"""Gymnasium's and PettingZoo's interfaces as one, with an entry for each agent."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import gymnasium
from gymnasium import Space
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, TimeLimit

from guiderail.envs.adapters.user_code import brief, called
from guiderail.errors import GuiderailError

MASK = "action_mask"
MAX_AGENTS = 1000

# An observation, a reward, whether it terminated or was truncated, and the info. None is absence.
Result = tuple[Any, Any, Any, Any, Mapping[str, Any]] | None


class Driver(Protocol):
    env: Any  # without its wrappers
    backend: str
    agents: int
    observation_space: Space[Any]
    action_space: Space[Any]
    has_time_limit: bool

    def reset(self, seed: int) -> Sequence[Result]: ...

    def step(self, actions: Sequence[Any]) -> Sequence[Result]: ...

    def close(self) -> None: ...


def _layers(env: Any) -> Iterator[Any]:
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from _layers(env.env)


def _parts(subject: str, given: Any, *names: str) -> Any:
    """What `reset` or `step` gave, whose last part is the info."""
    whole = isinstance(given, (tuple, list)) and len(given) == len(names)
    if not (whole and isinstance(given[-1], (dict, Mapping))):  # a dict is recognised sooner
        raise GuiderailError(f"{subject} should return ({', '.join(names)}), not {brief(given)}")
    return given


class _Base:
    def __init__(self, env: Any, subject: str) -> None:
        self._env, self.env, self._subject = env, env.unwrapped, subject
        self._resets, self._steps = f"{subject} reset", f"{subject} step"

    def _reset(self, seed: int) -> Any:
        given = called(self._resets, self._env.reset, seed=seed)
        return _parts(self._resets, given, "observation", "info")

    def _step(self, action: Any) -> Any:
        given = called(self._steps, self._env.step, action)
        names = "observation", "reward", "terminated", "truncated", "info"
        return _parts(self._steps, given, *names)

    def close(self) -> None:
        self._env.close()


class GymnasiumDriver(_Base):
    backend, agents = "gymnasium", 1

    def __init__(self, env: gymnasium.Env[Any, Any], subject: str, masks: bool) -> None:
        super().__init__(env, subject)
        kinds = NormalizeObservation | NormalizeReward
        if names := [type(layer).__name__ for layer in _layers(env) if isinstance(layer, kinds)]:
            raise GuiderailError(
                f"{subject} it is wrapped in {' and '.join(names)}, whose running statistics would "
                "change the units of the returns, and start afresh in the test. Leave such "
                "wrappers out: guiderail scales inputs and rewards itself"
            )
        self.has_time_limit = any(isinstance(layer, TimeLimit) for layer in _layers(env))
        self.observation_space, self.action_space = (
            called(f"{subject} {name}", getattr, env, name)
            for name in ("observation_space", "action_space")
        )
        asks = masks and env.has_wrapper_attr("action_masks")
        self._masks = env.get_wrapper_attr("action_masks") if asks else None

    def reset(self, seed: int) -> list[Result]:
        observation, info = self._reset(seed)
        return [(observation, 0, False, False, self._with_mask(info))]

    def step(self, actions: Sequence[Any]) -> list[Result]:
        observation, reward, terminated, truncated, info = self._step(actions[0])
        if self._masks and not (terminated or truncated):
            info = self._with_mask(info)
        return [(observation, reward, terminated, truncated, info)]

    def _with_mask(self, info: Mapping[str, Any]) -> Mapping[str, Any]:
        if not self._masks or MASK in info:
            return info
        return {**info, MASK: called(f"{self._subject} action_masks", self._masks)}


class ParallelDriver(_Base):
    """Each agent's info also has its name, as `agent`."""

    backend, has_time_limit = "pettingzoo", False

    def __init__(self, env: Any, subject: str) -> None:
        super().__init__(env, subject)
        self._names = list(called(f"{subject} possible_agents", getattr, env, "possible_agents"))
        self.agents = len(self._names)
        if not 0 < self.agents <= MAX_AGENTS:
            raise GuiderailError(f"{subject} should have 1 to {MAX_AGENTS:,} `possible_agents`")
        self.observation_space = self._shared("observation_space")
        self.action_space = self._shared("action_space")

    def _shared(self, kind: str) -> Any:
        get, subject = getattr(self._env, kind), f"{self._subject} {kind}"
        first, *others = (called(subject, get, name) for name in self._names)
        for name, space in zip(self._names[1:], others, strict=True):
            if space != first:
                raise GuiderailError(
                    f"{subject} is {brief(first)} for {self._names[0]} and {brief(space)} for "
                    f"{name}. All agents share one policy, so pad them to one size, as SuperSuit's "
                    "`pad_observations_v0` and `pad_action_space_v0` do"
                )
        return first

    def reset(self, seed: int) -> list[Result]:
        observations, infos = self._reset(seed)
        return self._each(set(), observations, {}, {}, {}, infos)

    def step(self, actions: Sequence[Any]) -> list[Result]:
        acting = set(self._env.agents)
        given = {n: action for n, action in zip(self._names, actions, strict=True) if n in acting}
        return self._each(acting, *self._step(given))

    def _each(self, acted: set[Any], *parts: Any) -> list[Result]:
        """An agent that has left with no word of why has terminated."""
        observations, rewards, terminated, truncated, infos = parts
        living = set(self._env.agents)
        if not all(isinstance(part, Mapping) for part in parts) or living - observations.keys():
            raise GuiderailError(
                f"{self._subject} should give dicts that hold each agent, not {brief(parts)}"
            )
        return [
            (
                observations.get(name),
                rewards.get(name, 0),
                terminated.get(name) or not (name in living or truncated.get(name)),
                truncated.get(name),
                {"agent": name, **infos.get(name, {})},
            )
            if name in acted or name in living
            else None
            for name in self._names
        ]
