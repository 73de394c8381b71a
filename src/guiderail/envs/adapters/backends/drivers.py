"""One environment of Gymnasium's or PettingZoo's, with a result for each of its agents."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import gymnasium
from gymnasium import Space

from guiderail.envs.adapters.backends.limits import has_time_limit, layers, lift_time_limits
from guiderail.envs.adapters.backends.score import Game
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user.user_code import brief, called
from guiderail.errors import GuiderailError

MASK = "action_mask"
MAX_AGENTS = 1000
STEP = "observation", "reward", "terminated", "truncated", "info"

# An observation, a reward, whether it terminated or was truncated, and the info. None is absence.
Result = tuple[Any, Any, Any, Any, Mapping[str, Any]] | None


def parts_of(subject: str, given: Any, *names: str) -> Any:
    """What `reset` or `step` gave, whose last part is the info."""
    whole = isinstance(given, tuple | list) and len(given) == len(names)
    if not (whole and isinstance(given[-1], Mapping)):
        raise GuiderailError(f"{subject} should return ({', '.join(names)}), not {brief(given)}")
    return given


def refuse_running_statistics(subject: str, wrappers: Iterable[Any]) -> None:
    names = [type(layer).__name__ for layer in wrappers]
    if names := [name for name in names if name in ("NormalizeObservation", "NormalizeReward")]:
        raise GuiderailError(
            f"{subject} it is wrapped in {' and '.join(names)}, whose running statistics would "
            "differ from copy to copy, and start afresh in the test. Leave such wrappers out: "
            "guiderail scales inputs and rewards itself"
        )


class Driver:
    """One environment. Its `env` is that without its wrappers."""

    backend: str
    agents: int
    observation_space: Space[Any]
    action_space: Space[Any]
    keeps_score = False
    score: float | None = None  # of this episode so far, if a wrapper records one
    life_lost = False  # in the last step, and the game goes on

    def __init__(self, env: Any, subject: str, spec: EnvSpec) -> None:
        self._env, self.env, self._subject = env, env.unwrapped, subject
        self._limit, self.has_time_limit = spec.max_episode_steps, has_time_limit(env)
        self._resets, self._steps = f"{subject} reset", f"{subject} step"

    def _reset(self, seed: int | None) -> Any:
        given = called(self._resets, self._env.reset, seed=seed)
        if self._limit:
            lift_time_limits(self._env, self._limit)
        return parts_of(self._resets, given, "observation", "info")

    def _step(self, action: Any) -> Any:
        given = called(self._steps, self._env.step, action)
        if type(given) is tuple and len(given) == len(STEP) and type(given[-1]) is dict:
            return given  # the usual case, which is on every step's path
        return parts_of(self._steps, given, *STEP)

    def reset(self, seed: int) -> list[Result]:
        raise NotImplementedError

    def step(self, actions: Sequence[Any]) -> list[Result]:
        raise NotImplementedError

    def render(self) -> Any:
        """It need not have been made with a `render_mode`, which few read before they draw."""
        if "rgb_array" not in getattr(self.env, "metadata", {}).get("render_modes", ()):
            return None
        self.env.render_mode = "rgb_array"
        return self._env.render()

    def close(self) -> None:
        self._env.close()


class GymnasiumDriver(Driver):
    """Where a wrapper ends an episode at each lost life, an episode here is the whole game."""

    backend, agents = "gymnasium", 1

    def __init__(self, env: gymnasium.Env[Any, Any], subject: str, spec: EnvSpec) -> None:
        super().__init__(env, subject, spec)
        refuse_running_statistics(subject, layers(env))
        self._game = Game.inside(env)
        self.keeps_score = self._game is not None
        self.observation_space, self.action_space = (
            called(f"{subject} {name}", getattr, env, name)
            for name in ("observation_space", "action_space")
        )
        asks = spec.masks and env.has_wrapper_attr("action_masks")
        self._masks = env.get_wrapper_attr("action_masks") if asks else None

    def reset(self, seed: int) -> list[Result]:
        game, self.life_lost = self._game, False
        resets = game.resets if game else 0
        observation, info = self._reset(seed)
        if game and game.resets == resets:  # a wrapper went on with the old game's next life
            game.resigning = True
            self._step(self.action_space.sample())
            game.resigning = False
            observation, info = self._reset(seed)
        self.score = game.score if game else None
        return [(observation, 0, False, False, self._with_mask(info))]

    def step(self, actions: Sequence[Any]) -> list[Result]:
        observation, reward, terminated, truncated, info = self._step(actions[0])
        if game := self._game:
            self.score, self.life_lost = game.score, False
            if terminated and not (truncated or game.over):
                observation, info = self._next_life(game, observation, info)
                terminated = not self.life_lost
        if self._masks and not (terminated or truncated):
            info = self._with_mask(info)
        return [(observation, reward, terminated, truncated, info)]

    def _next_life(self, game: Game, observation: Any, info: Any) -> tuple[Any, Any]:
        """A wrapper ended the episode. Only its `reset` shows whether the game goes on."""
        resets, last = game.resets, (deepcopy(observation), dict(info))
        observation, info = self._reset(None)
        self.life_lost = game.resets == resets
        self.score = game.score if self.life_lost else game.previous_score
        return (observation, {**last[1], **info}) if self.life_lost else last

    def _with_mask(self, info: Mapping[str, Any]) -> Mapping[str, Any]:
        if not self._masks or MASK in info:
            return info
        return {**info, MASK: called(f"{self._subject} action_masks", self._masks)}


class ParallelDriver(Driver):
    """Each agent's info also has its name, as `agent`."""

    backend = "pettingzoo"

    def __init__(self, env: Any, subject: str, spec: EnvSpec) -> None:
        super().__init__(env, subject, spec)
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
