"""A student's network, and its fit to a guide's answers."""

from functools import cache, partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from guiderail.rl import networks
from guiderail.rl.interfaces import Array
from guiderail.rl.policy.actor_critic import WIDE_CNN
from guiderail.rl.policy.features import features
from guiderail.rl.settings import Scales

WIDTH, BATCH, STEPS = 64, 64, 1500
# A few hundred answers cannot pin down a weight for every input, so each input has a price.
SPARSITY = 2e-3
OPTIMISER = optax.adamw(optax.cosine_decay_schedule(1e-2, STEPS), weight_decay=0.01)


class Net(nn.Module):
    """Until it is fitted, it gives zeros."""

    scales: Scales
    outputs: int

    @nn.compact
    def __call__(self, inputs: Array, words: Array) -> Array:
        x = jnp.concatenate([features(self.scales, WIDE_CNN, inputs, False), words], axis=1)
        x = nn.silu(networks.dense(WIDTH, 1, "first")(x))
        return networks.dense(self.outputs, 0)(networks.mlp(x, WIDTH, 1, nn.silu))


class Fitted(NamedTuple):
    """It predicts a row of probabilities or, if the labels have one column, a number."""

    net: Net
    params: Any
    mean: Array  # of the labels
    deviation: Array

    def __call__(self, inputs: Array, words: Array = None) -> Array:
        return _predictor(self.net)(*self[1:], inputs, inputs[:, :0] if words is None else words)


def _output(net: Net, params: Any, mean: Array, deviation: Array, *given: Array) -> Array:
    output: Array = net.apply(params, *given)
    return mean + deviation * output if net.outputs == 1 else jnp.log(mean + 1e-9) + output


@cache
def _predictor(net: Net) -> Any:
    def predict(*given: Any) -> Array:
        output = _output(net, *given)
        return output if net.outputs == 1 else nn.softmax(output)

    return jax.jit(predict)


@cache
def _stepper(net: Net) -> Any:
    def loss(params: Any, mean: Array, deviation: Array, labels: Array, *given: Array) -> Array:
        output = _output(net, params, mean, deviation, *given)
        if net.outputs == 1:
            errors = optax.huber_loss(output / deviation, labels / deviation)
        else:
            errors = optax.softmax_cross_entropy(output, labels)
        uses = jnp.sqrt((params["params"]["first"]["kernel"] ** 2).sum(axis=1) + 1e-8)
        return errors.mean() + SPARSITY * uses.sum()

    def step(params: Any, state: Any, *given: Array) -> tuple[Any, Any]:
        updates, state = OPTIMISER.update(jax.grad(loss)(params, *given), state, params)
        return optax.apply_updates(params, updates), state

    return jax.jit(step, donate_argnums=(0, 1))


@partial(jax.jit, static_argnums=0)
def _start(net: Net, inputs: Array, words: Array) -> tuple[Any, Any]:
    params = net.init(jax.random.key(0), inputs, words)
    return params, OPTIMISER.init(params)


def fit(scales: Scales, inputs: Array, words: Array, labels: Array, weights: Array) -> Fitted:
    """Rows are drawn by their `weights`. Labels that are all the same need no fit."""
    net, chances = Net(scales.in_units(), labels.shape[1]), weights / weights.sum()
    mean = chances @ labels
    usual = np.float32(mean), np.float32(np.sqrt(chances @ (labels - mean) ** 2))
    params, state = _start(net, inputs[:1], words[:1])
    if np.ptp(labels[weights > 0], axis=0).any():
        step = _stepper(net)
        for rows in np.random.default_rng(0).choice(len(labels), (STEPS, BATCH), p=chances):
            params, state = step(params, state, *usual, labels[rows], inputs[rows], words[rows])
    return Fitted(net, params, *usual)
