"""Proximal policy optimisation, with a loss mask and an optional KL penalty towards a prior.

The caller brings the network, as a function from parameters and inputs to a `PolicyOutput`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from guiderail.rl.optimiser import AdamSettings, TrainState, apply_gradients

__all__ = [
    "FORBIDDEN",
    "Batch",
    "Coefficients",
    "Diagnostics",
    "PolicyOutput",
    "Transition",
    "advantages",
    "categorical",
    "collect",
    "logged",
    "permutations",
    "update",
]

FORBIDDEN = -1e9  # the logit of an illegal action; minus infinity would make 0 * log 0 a NaN
EPSILON = 1e-8

Steps = Float[Array, "items ..."]  # an item is one step, or a whole sequence of them
Envs = TypeVar("Envs")


class Settings(AdamSettings, Protocol):
    @property
    def minibatches(self) -> int: ...
    @property
    def gamma(self) -> float: ...
    @property
    def gae_lambda(self) -> float: ...
    @property
    def clip(self) -> float: ...
    @property
    def value_weight(self) -> float: ...
    @property
    def normalise(self) -> bool: ...


class Coefficients(NamedTuple):
    """What may change from one update to the next, without compiling again.

    Attributes:
        lr: The learning rate.
        entropy: The weight of the entropy bonus.
        kl_weight: The weight of the KL divergence from the prior.
        epsilon: Is added to the advantages' deviation before that divides them.
    """

    lr: Array | float
    entropy: Array | float
    kl_weight: Array | float = 0.0
    epsilon: Array | float = EPSILON


class PolicyOutput(NamedTuple):
    """Per-step inputs to the PPO loss.

    Attributes:
        log_prob: Of the action that was taken.
        value: The critic's estimate.
        entropy: Of the policy.
        kl: The divergence of the policy from the prior. Zeros where there is none.
        imitation: An added loss, for not doing as someone else did on that step.
    """

    log_prob: Steps
    value: Steps
    entropy: Steps
    kl: Steps
    imitation: Steps | float = 0.0


class Batch(NamedTuple):
    """What one update learns from. Items are on the first axis.

    Attributes:
        inputs: Whatever the network needs, as a tree of arrays.
        log_prob: Of each action, when it was taken.
        advantage: Of each action.
        target: For the value.
        counts: False for padding.
        chosen: False where the policy did not choose the action, so that only the value learns.
    """

    inputs: Any
    log_prob: Steps
    advantage: Steps
    target: Steps
    counts: Bool[Array, "items ..."]
    chosen: Bool[Array, "items ..."]


class Transition(NamedTuple):
    """One step of each environment.

    Attributes:
        inputs: Whatever the network needs to evaluate the action again.
        log_prob: Of the action.
        value: Of the state before it.
        reward: For the step.
        done: Whether it ended the episode.
        info: Any arrays that the caller wants back.
    """

    inputs: Any
    log_prob: Array
    value: Array
    reward: Array
    done: Array
    info: Any = None


class Diagnostics(NamedTuple):
    """What `logged` sums up. Summing inside the update made excavation's PPO 5% slower.

    Attributes:
        log_prob: Of each minibatch's actions, just before its gradient step.
        minibatches: The items of each.
        batch: Without its inputs.
        clip: As in the settings.
    """

    log_prob: Float[Array, "minibatches items ..."]
    minibatches: Int[Array, "minibatches items"]
    batch: Batch
    clip: float


def categorical(
    logits: Float[Array, "... actions"],
    value: Steps,
    legal: Bool[Array, "... actions"],
    action: Int[Array, "..."],
    prior_logits: Float[Array, "... actions"],
) -> PolicyOutput:
    """The output of a policy over discrete actions.

    Args:
        logits: Of the policy.
        value: The critic's estimate.
        legal: The actions that the policy and the prior range over.
        action: The one that was taken.
        prior_logits: Of the prior. Any will do where its weight is zero.
    """
    log_policy = jax.nn.log_softmax(jnp.where(legal, logits, FORBIDDEN))
    log_prior = jax.nn.log_softmax(jnp.where(legal, prior_logits, FORBIDDEN))
    policy = jnp.exp(log_policy)
    taken = action[..., None] == jnp.arange(logits.shape[-1])
    return PolicyOutput(
        log_prob=jnp.where(taken, log_policy, 0).sum(axis=-1),
        value=value,
        entropy=-(policy * log_policy).sum(axis=-1),
        kl=(policy * (log_policy - log_prior)).sum(axis=-1),
    )


def advantages(
    rewards: Float[Array, "time ..."],
    values: Float[Array, "time ..."],
    last_value: Array,
    done: Bool[Array, "time ..."],
    gamma: float,
    gae_lambda: float,
) -> Float[Array, "time ..."]:
    """Generalised advantage estimation.

    Args:
        rewards: For each step.
        values: Of the state before each step.
        last_value: Of the state after the last.
        done: Whether each step ended its episode.
        gamma: The discount.
        gae_lambda: At 0, the result is the one-step error.
    """
    discounts = gamma * ~done
    errors = rewards + discounts * jnp.concatenate([values[1:], last_value[None]]) - values

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = step[0] + gae_lambda * step[1] * later
        return advantage, advantage

    return lax.scan(back, jnp.zeros_like(last_value), (errors, discounts), reverse=True)[1]


def as_batch(steps: Transition, last_value: Array, settings: Settings) -> Batch:
    """From a rollout, with time and environments as its first two axes."""
    gamma, gae_lambda = settings.gamma, settings.gae_lambda
    advantage = advantages(steps.reward, steps.value, last_value, steps.done, gamma, gae_lambda)
    every = jnp.ones_like(steps.done)
    batch = Batch(steps.inputs, steps.log_prob, advantage, advantage + steps.value, every, every)
    flat: Batch = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), batch)
    return flat


def collect(
    step: Callable[[Envs, Any], tuple[Envs, Transition]],
    value: Callable[[Envs], Array],
    envs: Envs,
    noise: Any,
    settings: Settings,
) -> tuple[Envs, Batch, Transition]:
    """A rollout in pure environments. Gives their last states, the batch, and every step.

    Args:
        step: Acts once in each environment, given one row of `noise`, and restarts those that end.
        value: The critic's estimate for each environment.
        envs: Their states at the start.
        noise: A tree of random numbers or keys, with a row for each step.
        settings: As in `update`.
    """
    envs, steps = lax.scan(step, envs, noise)
    return envs, as_batch(steps, value(envs), settings), steps


def loss(
    output: PolicyOutput, batch: Batch, settings: Settings, coefficients: Coefficients
) -> Float[Array, ""]:
    """Summed over an item's steps, and averaged over items."""
    chosen, advantage = batch.chosen & batch.counts, batch.advantage
    if settings.normalise:
        count = jnp.maximum(chosen.sum(), 1)
        advantage -= (advantage * chosen).sum() / count
        advantage /= jnp.sqrt((advantage**2 * chosen).sum() / count) + coefficients.epsilon
    ratio = jnp.exp(jnp.where(chosen, output.log_prob - batch.log_prob, 0))
    clipped = jnp.clip(ratio, 1 - settings.clip, 1 + settings.clip)
    gain = jnp.minimum(ratio * advantage, clipped * advantage)
    of_policy = coefficients.kl_weight * output.kl - coefficients.entropy * output.entropy - gain
    of_value = settings.value_weight * optax.huber_loss(output.value, batch.target)
    total: Array = (of_policy * chosen + (of_value + output.imitation) * batch.counts).sum()
    return total / len(advantage)


def permutations(random: Array | np.random.Generator, items: int, epochs: int) -> Any:
    """The order of the items in each epoch.

    Args:
        random: A JAX key, or a NumPy generator, which on a CPU is a hundred times as fast.
        items: In the batch.
        epochs: Passes over it.
    """
    if isinstance(random, np.random.Generator):
        return np.array([random.permutation(items) for _ in range(epochs)])
    keys = jax.random.split(random, epochs)
    return jax.vmap(lambda key: jax.random.permutation(key, items))(keys)


def update(
    state: TrainState,
    batch: Batch,
    evaluate: Callable[[Any, Any], PolicyOutput],
    order: Int[Array, "epochs items"],
    settings: Settings,
    coefficients: Coefficients,
) -> tuple[TrainState, Diagnostics]:
    """Every epoch of one update. Call it under `jit`, and give its diagnostics to `logged`.

    Args:
        state: The parameters and the optimiser's state.
        batch: What to learn from.
        evaluate: The network, as a function of the parameters and some of `batch.inputs`.
        order: From `permutations`.
        settings: `PpoSettings`, or anything with its fields for the loss and the optimiser.
        coefficients: For this update.
    """

    def minibatch(state: TrainState, items: Array) -> tuple[TrainState, Array]:
        part: Batch = jax.tree.map(lambda leaf: leaf[items], batch)

        def objective(params: Any) -> tuple[Array, Array]:
            output = evaluate(params, part.inputs)
            return loss(output, part, settings, coefficients), output.log_prob

        grads, log_prob = jax.grad(objective, has_aux=True)(state.params)
        return apply_gradients(state, grads, coefficients.lr, settings), log_prob

    minibatches = order.reshape(len(order) * settings.minibatches, -1)
    state, log_prob = lax.scan(minibatch, state, minibatches)
    return state, Diagnostics(log_prob, minibatches, batch._replace(inputs=None), settings.clip)


def logged(step: int, diagnostics: Diagnostics) -> dict[str, float]:
    """A row for `loop.train`, with the approximate KL, clip fraction and explained variance.

    Args:
        step: Where it goes on TensorBoard's horizontal axis.
        diagnostics: From `update`.
    """
    log_prob, items, batch, clip = jax.tree.map(np.asarray, diagnostics)
    log_ratio = (log_prob - batch.log_prob[items])[(batch.chosen & batch.counts)[items]]
    moved, count = np.expm1(log_ratio), max(len(log_ratio), 1)
    errors, targets = batch.advantage[batch.counts], batch.target[batch.counts]
    total = float(targets.var()) if len(targets) else 0.0
    return {
        "step": step,
        "train/approx_kl": float((moved - log_ratio).sum()) / count,  # Schulman's estimate
        "train/clip_fraction": float((abs(moved) > clip).sum()) / count,
        "train/explained_variance": 1 - float(errors.var()) / total if total else float("nan"),
    }
