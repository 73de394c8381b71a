"""The layers and distributions that policies are built from."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

__all__ = ["dense", "fan_in", "gaussian_entropy", "mlp", "sample"]


def fan_in(scale: float) -> Any:
    """An initialiser of uniform weights.

    Args:
        scale: Their variance, times the layer's inputs.
    """
    return nn.initializers.variance_scaling(scale, "fan_in", "uniform")


def dense(width: int, scale: float = 2, name: str | None = None) -> nn.Dense:
    """A linear layer.

    Args:
        width: Its outputs.
        scale: As in `fan_in`. A small one makes a new policy close to uniform.
        name: In the saved weights. By default, Flax numbers it.
    """
    return nn.Dense(width, kernel_init=fan_in(scale), name=name)


def mlp(x: Array, width: int, layers: int, activation: Callable[[Array], Array]) -> Array:
    """Hidden layers. Call it inside a compact Flax module.

    Args:
        x: A batch of inputs.
        width: Units in each layer.
        layers: How many.
        activation: Follows each layer.
    """
    for _ in range(layers):
        x = activation(dense(width)(x))
    return x


def gaussian_entropy(log_std: Array) -> Array:
    """The entropy of each dimension of a Gaussian.

    Args:
        log_std: The log of each standard deviation.
    """
    return log_std + 0.5 * float(np.log(2 * np.pi * np.e))


def sample(
    logits: Float[Array, "... actions"], legal: Bool[Array, "... actions"], noise: Array
) -> Int[Array, "..."]:
    """Draw a legal action with one random number. `jax.random.categorical` takes one an action.

    Args:
        logits: Of the policy.
        legal: The actions that may be drawn.
        noise: Uniform from 0 to 1, for each row. On a CPU, NumPy draws it far faster than JAX.
    """
    sums = jax.nn.softmax(logits, where=legal).cumsum(axis=-1)
    return (legal & (sums >= noise[..., None] * sums[..., -1:])).argmax(axis=-1)
