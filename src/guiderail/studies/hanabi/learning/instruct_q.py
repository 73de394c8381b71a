"""instructQ: recurrent double Q-learning with replay, whose every argmax is tilted by the prior."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float, Int

from guiderail.rl import optimiser
from guiderail.rl.optimiser import TrainState
from guiderail.studies.hanabi.learning import games
from guiderail.studies.hanabi.learning.agents import Agent
from guiderail.studies.hanabi.learning.games import Games, Sequences
from guiderail.studies.hanabi.settings import Q


class Progress(NamedTuple):
    learning: TrainState
    target: Any
    replay: Games  # a byte a card or move
    played: Int[Array, ""]  # games
    updates: Int[Array, ""]


def begin(agent: Agent, settings: Q, key: Array) -> Progress:
    lengths = agent.variant.cards, agent.variant.max_moves
    replay = Games(*(jnp.zeros((settings.buffer, length), jnp.int8) for length in lengths))
    learning = optimiser.init(agent.params, settings)
    return Progress(learning, agent.params, replay, jnp.int32(0), jnp.int32(0))


def targets(
    lived: Sequences, online: Array, target: Array, bonus: Array, settings: Q
) -> Float[Array, "games moves"]:
    """The prior helps to choose the next action, but is no part of its value."""
    tilted = online + jnp.pad(bonus, ((0, 0), (0, 1)))[lived.prior_rows]
    best = jnp.argmax(jnp.where(lived.legal, tilted, -jnp.inf), axis=-1)
    returns = jnp.take_along_axis(target, best[..., None], axis=-1)[..., 0]
    for _ in range(settings.steps):
        later = jnp.pad(returns[:, 1:], ((0, 0), (0, 1)))
        returns = lived.rewards + settings.gamma * ~lived.ends * later
    return returns


@partial(jax.jit, static_argnames="settings")
def train_iteration(
    progress: Progress, agent: Agent, settings: Q, lr: float, bomb_cost: float, key: Array
) -> Progress:
    """`agent.bonus` is the prior's bonus in this iteration."""
    playing, sampling = jax.random.split(key)
    latest = replace(agent, params=progress.learning.params)
    new = games.explore(agent.variant, latest, settings, playing)
    places = (progress.played + jnp.arange(settings.games)) % settings.buffer
    replay = jax.tree.map(
        lambda all, new: all.at[places].set(new.astype(jnp.int8)), progress.replay, new
    )
    progress = progress._replace(replay=replay, played=progress.played + settings.games)

    def values(params: Any, lived: Sequences) -> Array:
        advantages, value = agent.unroll(params, lived.obs)
        return advantages + value[..., None]

    def loss(params: Any, target: Any, lived: Sequences) -> Array:
        online = values(params, lived)
        wanted = targets(
            lived, lax.stop_gradient(online), values(target, lived), agent.bonus, settings
        )
        taken = jnp.where(jax.nn.one_hot(lived.actions, online.shape[-1]), online, 0).sum(axis=-1)
        total: Array = (optax.huber_loss(taken, wanted) * lived.live).sum()
        return total / settings.batch

    def update(progress: Progress, key: Array) -> tuple[Progress, None]:
        stored = jnp.minimum(progress.played, settings.buffer)
        item, seats = jnp.divmod(jax.random.randint(key, (settings.batch,), 0, 2 * stored), 2)
        sample = Games(*(part[item].astype(jnp.int32) for part in progress.replay))
        lived = games.sequences(agent, sample, seats, bomb_cost=bomb_cost)
        grads = jax.grad(loss)(progress.learning.params, progress.target, lived)
        learning = optimiser.apply_gradients(progress.learning, grads, lr, settings)
        updates = progress.updates + 1
        target = games.where(updates % settings.target_every == 0, learning.params, progress.target)
        return progress._replace(learning=learning, target=target, updates=updates), None

    def learn(progress: Progress) -> Progress:
        return lax.scan(update, progress, jax.random.split(sampling, settings.updates))[0]

    return lax.cond(progress.played >= settings.burn_in, learn, lambda same: same, progress)  # type: ignore[no-any-return]
