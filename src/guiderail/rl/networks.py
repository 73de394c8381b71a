"""The layers and distributions that policies are built from."""

from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

__all__ = ["conv", "dense", "fan_in", "gaussian_entropy", "mlp", "sample"]

NARROW = 32  # outputs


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
    return nn.Dense(width, kernel_init=fan_in(scale), name=name, dot_general=_product)


def _product(x: Array, kernel: Array, dimensions: Any, **options: Any) -> Array:
    """On a CPU, the grads of a narrow layer come twice as fast with the kernel on its side."""
    if kernel.shape[1] >= min(len(kernel), NARROW):
        return lax.dot_general(x, kernel, dimensions, **options)
    return jnp.inner(x, lax.optimization_barrier(kernel.T))


def conv(channels: int, side: int, stride: int, **options: Any) -> nn.Conv:
    """A convolution over images. Inside `scan`, XLA's own learns twenty times slower on a CPU.

    Args:
        channels: Its outputs.
        side: Of its square kernel. It is a multiple of the stride.
        stride: Along both axes.
        options: Flax's `padding`, as `SAME` or `VALID`, `kernel_init` and `name`.
    """
    return nn.Conv(channels, (side, side), stride, conv_general_dilated=_convolve, **options)


def _convolve(x: Array, kernel: Array, strides: Any, padding: str, **rest: Any) -> Array:
    usual = partial(lax.conv_general_dilated, window_strides=strides, padding=padding, **rest)
    by_product = partial(_by_product, stride=strides[0], padding=padding)
    result: Array = lax.platform_dependent(x, kernel, cpu=by_product, default=usual)
    return result


def _by_product(x: Array, kernel: Array, stride: int, padding: str) -> Array:
    """One matrix product of all blocks of pixels with all blocks of the kernel, then a sum."""
    side, _, _, channels = kernel.shape
    pads = lax.padtype_to_pads(x.shape[1:3], (side, side), (stride, stride), padding)
    x = jnp.pad(x, [(0, 0), *pads, (0, 0)])
    rows, columns, blocks = x.shape[1] // stride, x.shape[2] // stride, side // stride
    x = x[:, : rows * stride, : columns * stride].reshape(len(x), rows, stride, columns, -1)
    x = x.swapaxes(2, 3).reshape(len(x) * rows * columns, -1)
    kernel = kernel.reshape(blocks, stride, blocks, -1, channels).transpose(1, 3, 0, 2, 4)
    products = (x @ kernel.reshape(x.shape[1], -1)).reshape(-1, rows, columns, blocks**2 * channels)
    height, width = rows - blocks + 1, columns - blocks + 1
    parts = zip(jnp.split(products, blocks**2, axis=-1), np.ndindex(blocks, blocks), strict=True)
    shifted = (part[:, row : row + height, col : col + width] for part, (row, col) in parts)
    return sum(shifted, jnp.zeros(()))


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
