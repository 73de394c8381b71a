"""A recurrent policy's memory: a GRU, trained by backpropagation through short sequences."""

from math import gcd

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from guiderail.rl import networks

SEQUENCE = 16  # steps that a gradient passes through, at most


def sequences(
    random: np.random.Generator, steps: int, rows: int, epochs: int, minibatch: int
) -> np.ndarray:
    """As `ppo.permutations` of a rollout, except that short runs of one row stay together."""
    runs = np.arange(steps * rows).reshape(steps, rows).T.reshape(-1, gcd(SEQUENCE, minibatch))
    return np.array([random.permutation(runs).ravel() for _ in range(epochs)])


class Memory(nn.Module):
    """Gives the memory after each step. What needs no memory is computed for all steps at once."""

    @nn.compact
    def __call__(
        self,
        inputs: Float[Array, "steps features"],
        stored: Float[Array, "steps width"],
        follows: Bool[Array, " steps"] | None,
    ) -> Float[Array, "steps width"]:
        """`stored` is the memory that each step had in the rollout.

        In a minibatch of `sequences`, a step that `follows` the one before takes that one's
        instead.
        """
        width = stored.shape[1]
        gates = networks.dense(3 * width, 1)(inputs)
        kernel = self.param("recurrent", networks.fan_in(1), (width, 3 * width))

        def cell(memory: Array, gates: Array) -> Array:
            own = memory @ kernel
            reset, keep = jnp.split(nn.sigmoid(gates[:, width:] + own[:, width:]), 2, axis=1)
            return keep * memory + (1 - keep) * nn.tanh(gates[:, :width] + reset * own[:, :width])

        if follows is None:
            return cell(stored, gates)

        def step(memory: Array, given: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            gates, stored, follows = given
            memory = cell(jnp.where(follows, memory, stored), gates)
            return memory, memory

        length = gcd(SEQUENCE, len(inputs))
        parts = gates, stored, follows[:, None]
        by_time = tuple(x.reshape(-1, length, x.shape[1]).swapaxes(0, 1) for x in parts)
        after: Array = lax.scan(step, by_time[1][0], by_time)[1]  # type: ignore[arg-type]
        return after.swapaxes(0, 1).reshape(stored.shape)
