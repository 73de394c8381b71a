"""Random numbers as a hash of a key and some counters.

On a CPU, JAX's own generator is a loop of small kernels, and took a third of a step's time.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32

# The multipliers of MurmurHash3's finaliser, in which each bit changes half of the others.
FIRST, SECOND = 0x85EBCA6B, 0xC2B2AE35
BITS = 23  # so that the middle of each step is exact in float32


def _mix(x: Array) -> Array:
    x = (x ^ x >> 16) * jnp.uint32(FIRST)
    x = (x ^ x >> 13) * jnp.uint32(SECOND)
    return jnp.bitwise_xor(x, x >> 16)


def uniform(key: UInt32[Array, "2"], *counters: Array) -> Float[Array, "..."]:
    """Strictly between 0 and 1, in the shape that the counters broadcast to."""
    x = _mix(key[0])  # or seed 1 would be seed 0, one count on
    for counter in counters:
        x = _mix(x + counter.astype(jnp.uint32)) ^ key[1]
    return jnp.add((_mix(x) >> 32 - BITS).astype(jnp.int32), 0.5) / (1 << BITS)
