"""Rollouts and tests in environments that are written in JAX. Each is one compiled program."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from guiderail.rl import actor_critic
from guiderail.rl.actor_critic import Architecture
from guiderail.rl.interfaces import Env, Prior
from guiderail.rl.rollout import Collected, Rollout


def _agents(leaf: Array) -> Array:
    """Those of one environment after another."""
    return leaf.reshape(-1, *leaf.shape[2:])


def _where(mask: Array, these: Any, others: Any) -> Any:
    def pick(one: Array, other: Array) -> Array:
        return jnp.where(mask.reshape(-1, *[1] * (one.ndim - 1)), one, other)

    return jax.tree.map(pick, these, others)


def _act(env: Any, architecture: Architecture, params: Any, now: Any, noise: Array) -> Any:
    inputs, legal = _agents(now.inputs), _agents(now.legal)
    actions = actor_critic.choose(architecture, params, inputs, legal, noise)
    return actions, jax.vmap(env.step)(now, actions.reshape(*now.active.shape, *actions.shape[1:]))


@partial(jax.jit, static_argnums=0)
def _begin(env: Any, seed: Array, episodes: Array) -> Any:
    key = jax.random.key(seed)
    return jax.vmap(lambda episode: env.init(jax.random.fold_in(key, episode)))(episodes)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _collect(
    env: Any,
    architecture: Architecture,
    note: Callable[[Any], Any] | None,
    params: Any,
    seed: Array,
    carry: tuple[Any, Array],
    noise: Array,
) -> Any:
    def value(now: Any) -> Array:
        return actor_critic.value(architecture, params, _agents(now.inputs))

    def step(carry: tuple[Any, Array], noise: Array) -> Any:
        now, episodes = carry
        actions, after = _act(env, architecture, params, now, noise)
        late, over = after.truncated.ravel().astype(jnp.float32), ~after.active.any(axis=1)
        row = Rollout(
            *(_agents(now.inputs), _agents(now.legal), actions, now.active.ravel()),
            *(after.reward.ravel(), ~after.active.ravel()),
            lax.cond(late.any(), lambda: late * value(after), lambda: late),
        )
        noted = jax.vmap(note)(jax.tree.map(_agents, now.observation)) if note else None
        episodes += len(over) * over
        fresh = lax.cond(
            over.any(), lambda: _where(over, _begin(env, seed, episodes), after), lambda: after
        )
        return (fresh, episodes), (row, noted, (over, after.steps, after.episode_return))

    carry, rows = lax.scan(step, carry, noise)
    return carry, value(carry[0]), *rows


@partial(jax.jit, static_argnums=(0, 1))
def _play_out(
    env: Any, architecture: Architecture, params: Any, now: Any, seed: Array, draws: bool
) -> tuple[Array, Array]:
    """Gives each episode's length and return."""
    points = architecture.points
    draw = jax.random.normal if points else jax.random.gumbel
    shape = now.active.size, len(points[0]) if points else architecture.names

    def step(carry: tuple[Any, Array]) -> tuple[Any, Array]:
        now, (key, own) = carry[0], jax.random.split(carry[1])
        after = _act(env, architecture, params, now, draws * draw(own, shape))[1]
        return _where(now.active.any(axis=1), after, now), key

    last, _ = lax.while_loop(lambda carry: carry[0].active.any(), step, (now, jax.random.key(seed)))
    return last.steps, last.episode_return


@partial(jax.jit, static_argnums=0)
def _reset(env: Any, seeds: Array) -> Any:
    return jax.vmap(lambda seed: env.init(jax.random.key(seed)))(seeds)


def play(
    env: Env, architecture: Architecture, params: Any, seeds: list[int], greedy: bool
) -> tuple[np.ndarray, np.ndarray]:
    """An episode for each seed, all at once. Gives their lengths and returns."""
    starts, drawing = _reset(env.jitted, np.array(seeds, np.uint32)), np.uint32(2**31 + seeds[0])
    lengths, returns = _play_out(env.jitted, architecture, params, starts, drawing, not greedy)
    return np.asarray(lengths), np.asarray(returns, float)


def _is_key(leaf: Any) -> bool:
    return bool(jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key))


def _unchanged(observation: Any) -> Any:
    return observation


class JittedCollector:
    """As `rollout.Collector`."""

    def __init__(
        self, env: Env, num_envs: int, architecture: Architecture, seed: int, prior: Prior | None
    ) -> None:
        self._program, self._prior = (env.jitted, architecture), prior
        self._seed, episodes = np.uint32(env.seed_of("train", seed, 0)), jnp.arange(num_envs)
        self._carry = _begin(env.jitted, self._seed, episodes), episodes

    @property
    def bookmark(self) -> list[Array]:
        leaves = jax.tree.leaves(self._carry)
        return [jax.random.key_data(leaf) if _is_key(leaf) else leaf for leaf in leaves]

    def go_to(self, bookmark: list[Array]) -> None:
        like, structure = jax.tree.flatten(self._carry)
        leaves = (
            jax.random.wrap_key_data(leaf) if _is_key(old) else jnp.asarray(leaf)
            for leaf, old in zip(bookmark, like, strict=True)
        )
        self._carry = jax.tree.unflatten(structure, leaves)

    def collect(self, params: Any, noise: np.ndarray) -> Collected:
        prior = self._prior
        note = (prior.table.situation if prior.table else _unchanged) if prior else None
        self._carry, last_value, rollout, noted, ends = _collect(
            *self._program, note, params, self._seed, self._carry, noise
        )
        over, lengths, returns = (np.ravel(np.asarray(part)) for part in ends)
        episodes = np.column_stack([np.flatnonzero(over), lengths[over], returns[over]])
        probs = self._probs(prior, noted, np.asarray(rollout.active)) if prior else None
        return Collected(rollout, last_value, probs, episodes)

    def _probs(self, prior: Prior, noted: Any, active: np.ndarray) -> np.ndarray:
        """The prior is only in the loss, so it is looked up after the rollout."""
        probs = np.ones((*active.shape, self._program[1].names))
        leaves, structure = jax.tree.flatten(noted)
        columns = [np.asarray(leaf)[active] for leaf in leaves]
        if prior.table:
            situations, rows = np.unique(columns[0], axis=0, return_inverse=True)
            probs[active] = np.array([*map(prior.table.probs, situations.tolist())])[rows.ravel()]
        else:
            seen = (jax.tree.unflatten(structure, row) for row in zip(*columns, strict=True))
            probs[active] = [prior.probs(observation, {}) for observation in seen]
        return probs

    def finish(self, params: Any, random: np.random.Generator) -> np.ndarray:
        now, seed = self._carry[0], np.uint32(random.integers(2**32))
        lengths, returns = map(np.asarray, _play_out(*self._program, params, now, seed, True))
        before = np.asarray(now.steps)
        places = (lengths - before - 1) * len(before) + np.arange(len(before))
        return np.column_stack([places, lengths, returns])[before > 0]
