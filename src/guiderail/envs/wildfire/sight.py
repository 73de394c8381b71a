"""The nearest fire that a plane sees, and the regions that a lookout sees burn.

Looking at the 225 cells around each plane would take most of a step. So burning cells are also kept
as bits, and a plane finds the nearest one in each of its 15 rows from one word.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from guiderail.envs.wildfire.fire import cell_at
from guiderail.envs.wildfire.island import BURNING, CELLS, COAST, SIDE

REACH = 7  # cells, which is 150 on both axes
MARGIN = 16  # empty columns before the first, for a plane at sea
STRIDE = 16  # columns between words. They overlap, so that any plane's row lies in one.
WORDS = 5
WINDOW = 2 * REACH + 1
THIRD = CELLS // 3  # the side of a region
NONE = 2**31 - 1

Flames = UInt32[Array, "cells words"]


def flames_of(cells: Int[Array, "cells cells"]) -> Flames:
    after = (WORDS + 1) * STRIDE - MARGIN - CELLS
    bits = jnp.pad(cells >= BURNING, ((0, 0), (MARGIN, after))).reshape(CELLS, -1, STRIDE)
    halves = (bits.astype(jnp.uint32) << np.arange(STRIDE, dtype=np.uint32)).sum(axis=-1)
    return halves[:, :-1] | halves[:, 1:] << STRIDE


def burning_regions(flames: UInt32[Array, "envs cells words"]) -> Bool[Array, "envs 9"]:
    word, shift = np.divmod(MARGIN + THIRD * np.arange(3), STRIDE)
    rows = flames[..., word] >> shift.astype(np.uint32) & (1 << THIRD) - 1
    return rows.reshape(-1, 3, THIRD, 3).any(axis=2)[:, ::-1].reshape(-1, 9)


def nearest_fire(
    flames: UInt32[Array, "envs cells words"], position: Float[Array, "envs planes 2"]
) -> tuple[Float[Array, "envs planes 2"], Bool[Array, "envs planes"]]:
    """Its cell's centre, or zeros, and whether there is one."""
    # Planes go on the last axis, which is the one that a processor does many of at once.
    x, y = position.reshape(-1, 2).T
    column, row = cell_at(x), cell_at(y)
    env = np.repeat(np.arange(len(flames), dtype=np.int32), position.shape[1])
    word, shift = jnp.divmod((column - REACH + MARGIN).astype(jnp.uint32), STRIDE)
    lowest = (env * CELLS + row - REACH) * WORDS + word.astype(jnp.int32)
    ups = np.arange(WINDOW, dtype=np.int32)[:, None]
    rows = row + ups - REACH
    words = (flames.ravel().take(lowest + ups * WORDS, mode="clip") >> shift).astype(jnp.int32)
    window = jnp.where((rows >= 0) & (rows < CELLS), words & (1 << WINDOW) - 1, 0)
    left, right = window & (1 << REACH + 1) - 1, window & -(1 << REACH)

    def ranked(bits: Array) -> Array:
        """The highest bit's squared distance, as an integer that ends in its place."""
        across = (_as_integer(bits.astype(jnp.float32)) >> 23) - 127  # the exponent
        gap = (_centre(column + across) - x) ** 2 + (_centre(row + ups) - y) ** 2
        return jnp.where(bits > 0, _as_integer(gap) & ~0xFF | ups << 4 | across, NONE)

    best = jnp.minimum(ranked(left), ranked(right & -right)).min(axis=0)
    place = jnp.stack([_centre(column + (best & 0xF)), _centre(row + (best >> 4 & 0xF))], axis=-1)
    found = (best < NONE).reshape(position.shape[:2])
    return place.reshape(position.shape) * found[..., None], found


def _centre(past_reach: Array) -> Array:
    return (past_reach - REACH + 0.5) * SIDE - COAST


def _as_integer(number: Array) -> Array:
    """Positive numbers keep their order."""
    return lax.bitcast_convert_type(number, jnp.int32)
