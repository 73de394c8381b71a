"""What happens to one env's cells: the fire spreads, and water falls."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from guiderail.envs.wildfire import noise
from guiderail.envs.wildfire.island import BURNING, BURNT, CELLS, CENTRES, COAST, GREEN, SIDE, WET
from guiderail.envs.wildfire.maps import Maps

TICK = 20  # steps
TICKS_TO_BURN = 8
CHANCE = 0.05  # for each condition that favours the fire
DOWNWIND = 0.7071  # just under the cosine of 45 degrees, so that exactly 45 counts
THREAT = 150.0  # from the village, on both axes
THREAT_CELLS = 17  # the side of a square that holds all of that
DROP_LENGTH, DROP_RADIUS = 60.0, 30.0
DROP_CELLS = 7  # the side of a square that holds any drop
DIRECTIONS = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]

Cells = Int[Array, "cells cells"]


def cell_at(position: Float[Array, "... 2"]) -> Int[Array, "... 2"]:
    """Column and row. At sea they lie off the grid."""
    return jnp.floor((position + COAST) / SIDE).astype(jnp.int32)


def chance_of_catching(cells: Cells, land: Maps) -> Float[Array, "cells cells"]:
    """Each burning neighbour tries on its own."""
    # One array says both whether a neighbour burns and how high it lies.
    # Without the barrier XLA turns this into `pad`, which is slow on a CPU.
    sea = lax.optimization_barrier(jnp.full((CELLS + 2, CELLS + 2), jnp.inf))
    sources = lax.dynamic_update_slice(
        sea, jnp.where(cells >= BURNING, land.height, jnp.inf), (1, 1)
    )
    spared = jnp.ones(cells.shape)
    for x, y in DIRECTIONS:
        source = sources[1 - y : 1 - y + CELLS, 1 - x : 1 - x + CELLS]
        downwind = x * land.wind[0] + y * land.wind[1] >= np.hypot(x, y) * DOWNWIND
        conditions = land.dryness.astype(jnp.float32) + downwind + (land.height > source)
        spared *= jnp.where(source < jnp.inf, 1 - CHANCE * conditions, 1)
    return 1 - spared


def spread(cells: Cells, land: Maps, key: Array, clock: Array) -> Cells:
    draw = noise.uniform(key, clock, jnp.arange(cells.size).reshape(cells.shape))
    catches = (cells == GREEN) & (draw < chance_of_catching(cells, land))
    older = jnp.where(cells == BURNING + TICKS_TO_BURN - 1, BURNT, cells + 1)
    return jnp.where(catches, BURNING, jnp.where(cells >= BURNING, older, cells))


def threatens(cells: Cells, village: Float[Array, "2"]) -> Bool[Array, ""]:
    corner = jnp.clip(cell_at(village) - THREAT_CELLS // 2, 0, CELLS - THREAT_CELLS)
    near = abs((corner[:, None] + np.arange(THREAT_CELLS) + 0.5) * SIDE - COAST - village[:, None])
    burning = lax.dynamic_slice(cells, (corner[1], corner[0]), (THREAT_CELLS,) * 2) >= BURNING
    return jnp.any(burning & (near[0] <= THREAT) & (near[1][:, None] <= THREAT))


def douse(
    cells: Cells, trees: Cells, position: Float[Array, "2"], heading: Float[Array, "2"]
) -> tuple[Cells, Float[Array, "2"]]:
    """The cells after a drop, and how many burning and green trees it wet."""
    middle = cell_at(position + DROP_LENGTH / 2 * heading)
    column, row = jnp.clip(middle - DROP_CELLS // 2, 0, CELLS - DROP_CELLS)
    before, count = (lax.dynamic_slice(a, (row, column), (DROP_CELLS,) * 2) for a in (cells, trees))
    x = lax.dynamic_slice_in_dim(CENTRES, column, DROP_CELLS) - position[0]
    y = lax.dynamic_slice_in_dim(CENTRES, row, DROP_CELLS)[:, None] - position[1]
    along = jnp.clip(x * heading[0] + y * heading[1], 0, DROP_LENGTH)
    hit = (x - along * heading[0]) ** 2 + (y - along * heading[1]) ** 2 <= DROP_RADIUS**2
    wet = hit & jnp.stack([before >= BURNING, before == GREEN])
    after = lax.dynamic_update_slice(cells, jnp.where(wet.any(axis=0), WET, before), (row, column))
    return after, (wet * count).sum(axis=(1, 2), dtype=jnp.float32)
