"""Environments in JAX, ours and gymnax's, as two pure functions with a row for each agent."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space, spaces
from jaxtyping import Array

from guiderail.envs.adapters.drivers import MASK, Result
from guiderail.envs.adapters.user_code import called
from guiderail.envs.core import JaxEnv, State
from guiderail.errors import GuiderailError


class Step(NamedTuple):
    """All but the state have a row for each agent."""

    state: Any
    observation: Any
    reward: Array
    terminated: Array
    truncated: Array
    mask: Array | None


def _of_one_agent(state: Any, *parts: Any) -> Step:
    return Step(state, *jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], parts))


class Ours:
    """Players who take turns are one agent, which is paid the mean of their rewards."""

    has_time_limit = False

    def __init__(self, env: JaxEnv) -> None:
        self._env, self.agents = env, len(env.agents) if env.simultaneous else 1
        self.observation_space, self.action_space = env.observation_space(), env.action_space()

    def init(self, key: Array) -> Step:
        return self._seen(self._env.init(key))

    def step(self, state: State, actions: Array) -> Step:
        return self._seen(self._env.step(state, actions if self._env.simultaneous else actions[0]))

    def _seen(self, state: State) -> Step:
        env = self._env
        mask = state.legal_action_mask if isinstance(self.action_space, spaces.Discrete) else None
        if not env.simultaneous:
            ends = state.terminated, state.truncated
            return _of_one_agent(state, env.observe(state), state.rewards.mean(), *ends, mask)
        observations = jax.vmap(partial(env.observe, state))(jnp.arange(self.agents))
        ends = env.finished(state), jnp.full(self.agents, state.truncated)
        return Step(state, observations, state.rewards, *ends, mask)


def _as_gymnasium(space: Any) -> Space[Any]:
    if isinstance(space, Space):
        return space
    if isinstance(parts := getattr(space, "spaces", None), dict):
        return spaces.Dict({key: _as_gymnasium(part) for key, part in parts.items()})
    if parts is not None:
        return spaces.Tuple(map(_as_gymnasium, parts))
    if hasattr(space, "n"):
        return spaces.Discrete(int(space.n))
    low, high = (np.broadcast_to(np.float32(end), space.shape) for end in (space.low, space.high))
    return spaces.Box(low, high)


def _without_autoreset(env: Any) -> Any:
    """A copy for `step`, with its wrappers, whose reset at an episode's end changes nothing.

    gymnax's `step` calls `step_env` and `reset_env`, and gives the latter's observation at an end.
    """
    copy = object.__new__(type(env))
    vars(copy).update(vars(env))
    if inner := {name: part for name, part in vars(env).items() if hasattr(part, "step_env")}:
        vars(copy).update({name: _without_autoreset(part) for name, part in inner.items()})
    if hasattr(type(env), "step_env"):
        stepped: list[Any] = []

        def step_env(*given: Any) -> Any:
            stepped[:] = [type(env).step_env(env, *given)]
            return stepped[0]

        copy.step_env = step_env
        copy.reset_env = lambda *given: stepped.pop()[:2] if stepped else env.reset_env(*given)
    return copy


class Gymnax:
    """Before version 1, gymnax does not tell its own time limit from the end of the task."""

    agents = 1

    def __init__(self, env: Any, params: Any, limit: int | None) -> None:
        self.has_time_limit = hasattr(params, "max_steps_in_episode")
        if limit and self.has_time_limit and params.max_steps_in_episode < limit:
            longer = {"max_steps_in_episode": limit + 1}  # so that ours cuts it, as a truncation
            is_tuple = isinstance(params, tuple)
            params = params._replace(**longer) if is_tuple else replace(params, **longer)
        self._env, self._params, self._resets_itself = env, params, not hasattr(env, "step_env")
        self._step = env.step if self._resets_itself else _without_autoreset(env).step
        self.observation_space = _as_gymnasium(env.observation_space(params))
        self.action_space = _as_gymnasium(env.action_space(params))

    def init(self, key: Array) -> Step:
        key, own = jax.random.split(key)
        observation, state = self._env.reset(own, self._params)
        return _of_one_agent((key, state), observation, 0.0, False, False, None)

    def step(self, both: tuple[Array, Any], actions: Array) -> Step:
        key, own = jax.random.split(both[0])
        observation, state, *outcome, info = self._step(own, both[1], actions[0], self._params)
        reward, terminated, truncated, *_ = (jnp.reshape(part, ()) for part in (*outcome, False))
        if self._resets_itself:
            observation = jax.tree.map(
                lambda new, last: jnp.where(terminated | truncated, last.reshape(new.shape), new),
                observation,
                info.get("final_observation", observation),
            )
        return _of_one_agent((key, state), observation, reward, terminated, truncated, None)


Pure = Ours | Gymnax


class PureDriver:
    """Steps it from Python, for random play, a guide alone, and a user's own trainer."""

    backend, life_lost = "jax", False
    score: float | None = None

    def __init__(self, env: Pure, subject: str) -> None:
        self.env, self.agents, self._subject = env, env.agents, subject
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.has_time_limit = env.has_time_limit
        self._init = jax.jit(lambda seed: env.init(jax.random.key(seed)))
        self._step = jax.jit(env.step)

    def reset(self, seed: int) -> list[Result]:
        self._ended = np.zeros(self.agents, bool)
        return self._results(called(f"{self._subject} its reset", self._init, np.uint32(seed)))

    def step(self, actions: Sequence[Any]) -> list[Result]:
        given = self._state, np.array(actions)
        return self._results(called(f"{self._subject} its step", self._step, *given))

    def _results(self, step: Step) -> list[Result]:
        self._state, ended = step.state, self._ended
        seen, reward, terminated, truncated, mask = jax.tree.map(np.asarray, step[1:])
        self._ended = ended | terminated | truncated
        turns = isinstance(self._state, State) and self.agents < len(self._state.rewards)
        if turns and np.ptp(np.asarray(self._state.rewards)):
            raise GuiderailError(
                f"{self._subject} its players take turns and are paid differently, but one shared "
                "policy can only play a game in which they cooperate"
            )
        return [
            None
            if ended[at]
            else (
                jax.tree.map(lambda rows, at=at: rows[at], seen),
                reward[at],
                terminated[at],
                truncated[at],
                {} if mask is None else {MASK: mask[at]},
            )
            for at in range(self.agents)
        ]

    def close(self) -> None:
        """It holds nothing that needs closing."""
