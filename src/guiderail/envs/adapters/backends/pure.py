"""Environments in JAX, ours and gymnax's, as two pure functions with a row for each agent."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space, spaces
from jaxtyping import Array

from guiderail.envs.core import JaxEnv, State
from guiderail.errors import GuiderailError


class Timestep(NamedTuple):
    """All but the state have a row for each agent."""

    state: Any
    obs: Any
    reward: Array
    terminated: Array
    truncated: Array
    mask: Array | None


def _timestep(state: Any, obs: Any, reward: Any, *flags: Any) -> Timestep:
    """The flags are `terminated`, `truncated` and any mask."""
    flags = jax.tree.map(lambda flag: jnp.asarray(flag).astype(bool), flags)
    return Timestep(state, obs, jnp.asarray(reward).astype(jnp.float32), *flags)


def _of_one_agent(state: Any, *parts: Any) -> Timestep:
    return _timestep(state, *jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], parts))


class Ours:
    """Players who take turns are one agent, which is paid the mean of their rewards."""

    backend, has_time_limit = "jax", False

    def __init__(self, env: JaxEnv) -> None:
        self._env, self.agents = env, len(env.agents) if env.simultaneous else 1
        self.observation_space, self.action_space = env.observation_space(), env.action_space()

    def init(self, key: Array) -> Timestep:
        return self._seen(self._env.init(key))

    def step(self, state: State, actions: Array) -> Timestep:
        return self._seen(self._env.step(state, actions if self._env.simultaneous else actions[0]))

    def _seen(self, state: State) -> Timestep:
        env = self._env
        mask = state.legal_action_mask if isinstance(self.action_space, spaces.Discrete) else None
        if not env.simultaneous:
            ends = state.terminated, state.truncated
            return _of_one_agent(state, env.observe(state), state.rewards.mean(), *ends, mask)
        observations = jax.vmap(partial(env.observe, state))(jnp.arange(self.agents))
        ends = env.finished(state), jnp.full(self.agents, state.truncated)
        return _timestep(state, observations, state.rewards, *ends, mask)

    def check(self, states: State, subject: str) -> None:
        """On the host, after a step of a batch."""
        if not self._env.simultaneous and np.ptp(np.asarray(states.rewards), axis=1).any():
            raise GuiderailError(
                f"{subject} its players take turns and are paid differently, but one shared "
                "policy can only play a game in which they cooperate"
            )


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

    backend, agents = "jax", 1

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

    def init(self, key: Array) -> Timestep:
        key, own = jax.random.split(key)
        observation, state = self._env.reset(own, self._params)
        return _of_one_agent((key, jnp.int32(0), state), observation, 0.0, False, False, None)

    def step(self, before: tuple[Array, Array, Any], actions: Array) -> Timestep:
        """A step's key is derived, and not split off, so that it is free where none is used."""
        key, time, state = before
        own = jax.random.fold_in(key, time)
        observation, state, *outcome, info = self._step(own, state, actions[0], self._params)
        reward, terminated, truncated, *_ = (jnp.reshape(part, ()) for part in (*outcome, False))
        if self._resets_itself:
            observation = jax.tree.map(
                lambda new, last: jnp.where(terminated | truncated, last.reshape(new.shape), new),
                observation,
                info.get("final_observation", observation),
            )
        after = key, time + 1, state
        return _of_one_agent(after, observation, reward, terminated, truncated, None)

    def check(self, states: Any, subject: str) -> None:
        """It has one player, so nothing can be wrong."""


Pure = Ours | Gymnax
