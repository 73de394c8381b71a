"""The one PPO: an update on a batch, with a loss mask and an optional prior.

A study plays its own games, and says how its network judges the steps in them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from guiderail.rl.optimiser import Descent, Learning, descend

FORBIDDEN = -1e9  # a logit; minus infinity would make 0 * log 0 a NaN

Steps = Float[Array, "items ..."]  # an item is one step, or a whole sequence of them


class Settings(Descent, Protocol):
    @property
    def minibatches(self) -> int: ...
    @property
    def clip(self) -> float: ...
    @property
    def value_weight(self) -> float: ...
    @property
    def normalise(self) -> bool: ...


class Weights(NamedTuple):
    """What may change from one update to the next, without compiling again."""

    lr: Array | float
    entropy: Array | float
    prior: Array | float


class Judged(NamedTuple):
    log_chance: Steps  # of the action taken
    value: Steps
    entropy: Steps
    divergence: Steps  # of the policy from the prior; zeros where there is none
    imitation: Steps | float = 0.0  # a loss for not doing as someone else did on that step


class Batch(NamedTuple):
    inputs: Any  # whatever `judge` needs, with items on the first axis
    log_chance: Steps  # when the action was taken
    advantage: Steps
    target: Steps  # for the value
    counts: Bool[Array, "items ..."]  # false for padding
    chosen: Bool[Array, "items ..."]  # false where the policy did not choose: only the value learns


def judge_choice(
    logits: Float[Array, "... actions"],
    value: Steps,
    legal: Bool[Array, "... actions"],
    action: Int[Array, "..."],
    prior_logits: Float[Array, "... actions"],
) -> Judged:
    """For discrete actions. Policy and prior both range over the legal ones only."""
    log_policy = jax.nn.log_softmax(jnp.where(legal, logits, FORBIDDEN))
    log_prior = jax.nn.log_softmax(jnp.where(legal, prior_logits, FORBIDDEN))
    policy = jnp.exp(log_policy)
    taken = action[..., None] == jnp.arange(logits.shape[-1])
    return Judged(
        log_chance=jnp.where(taken, log_policy, 0).sum(axis=-1),
        value=value,
        entropy=-(policy * log_policy).sum(axis=-1),
        divergence=(policy * (log_policy - log_prior)).sum(axis=-1),
    )


def advantages(
    rewards: Float[Array, "time ..."],
    values: Float[Array, "time ..."],
    last_value: Array,
    ended: Bool[Array, "time ..."],
    gamma: float,
    gae: float,
) -> Float[Array, "time ..."]:
    """Generalised advantage estimation. With `gae` at 0 it is the one-step error."""
    discounts = gamma * ~ended
    errors = rewards + discounts * jnp.concatenate([values[1:], last_value[None]]) - values

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = step[0] + gae * step[1] * later
        return advantage, advantage

    return lax.scan(back, jnp.zeros_like(last_value), (errors, discounts), reverse=True)[1]


def loss(judged: Judged, batch: Batch, settings: Settings, weights: Weights) -> Float[Array, ""]:
    """Summed over an item's steps, and averaged over items."""
    chosen, advantage = batch.chosen & batch.counts, batch.advantage
    if settings.normalise:
        count = jnp.maximum(chosen.sum(), 1)
        advantage -= (advantage * chosen).sum() / count
        advantage /= jnp.sqrt((advantage**2 * chosen).sum() / count) + 1e-8
    ratio = jnp.exp(jnp.where(chosen, judged.log_chance - batch.log_chance, 0))
    clipped = jnp.clip(ratio, 1 - settings.clip, 1 + settings.clip)
    gain = jnp.minimum(ratio * advantage, clipped * advantage)
    of_policy = weights.prior * judged.divergence - weights.entropy * judged.entropy - gain
    of_value = settings.value_weight * optax.huber_loss(judged.value, batch.target)
    total: Array = (of_policy * chosen + (of_value + judged.imitation) * batch.counts).sum()
    return total / len(advantage)


def shuffled(key: Array, items: int, epochs: int) -> Int[Array, "epochs items"]:
    return jax.vmap(lambda key: jax.random.permutation(key, items))(jax.random.split(key, epochs))


def update(
    learning: Learning,
    batch: Batch,
    judge: Callable[[Any, Any], Judged],
    orders: Int[Array, "epochs items"],
    settings: Settings,
    weights: Weights,
) -> Learning:
    """`judge(params, inputs)` is the network's present view of those steps. Call it under jit."""

    def minibatch(learning: Learning, items: Array) -> tuple[Learning, None]:
        part: Batch = jax.tree.map(lambda leaf: leaf[items], batch)
        slope = jax.grad(lambda params: loss(judge(params, part.inputs), part, settings, weights))
        return descend(learning, slope(learning.params), weights.lr, settings), None

    return lax.scan(minibatch, learning, orders.reshape(len(orders) * settings.minibatches, -1))[0]
