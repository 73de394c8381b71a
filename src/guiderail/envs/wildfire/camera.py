"""The image that each plane sees, looking down, with its heading up."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from guiderail.envs.wildfire.fire import cell_at
from guiderail.envs.wildfire.island import (
    BURNING,
    CELLS,
    COLOURS,
    SEA_COLOUR,
    VILLAGE_COLOUR,
    VILLAGE_RADIUS,
)
from guiderail.envs.wildfire.measures import IMAGE
from guiderail.envs.wildfire.rules import Game, State, direction

WIDTH = 346.0  # what a lens of 120 degrees covers from a height of 100
_OFFSETS = ((np.arange(IMAGE[0]) + 0.5) / IMAGE[0] - 0.5).astype(np.float32) * WIDTH
RIGHT, AHEAD = np.meshgrid(_OFFSETS, -_OFFSETS)


def images(game: Game, state: State) -> Float[Array, "envs planes 42 42 3"]:
    def pixelwise(pairs: Array) -> Array:
        return jnp.moveaxis(pairs, -1, 0)[..., None, None]

    (cos, sin), (x, y) = pixelwise(direction(state.heading)), pixelwise(state.position)
    x, y = x + AHEAD * cos + RIGHT * sin, y + AHEAD * sin - RIGHT * cos
    column, row = cell_at(x), cell_at(y)
    ashore = (column >= 0) & (column < CELLS) & (row >= 0) & (row < CELLS)
    num_envs = np.arange(len(x))[:, None, None, None]
    cells = state.forest.cells.ravel().take((num_envs * CELLS + row) * CELLS + column, mode="clip")
    village = pixelwise(game.maps.village[state.map, None])
    in_village = (x - village[0]) ** 2 + (y - village[1]) ** 2 <= VILLAGE_RADIUS**2
    colour = jnp.where(in_village, VILLAGE_COLOUR, jnp.minimum(cells, BURNING))
    palette = jnp.asarray(COLOURS / 255, jnp.float32)
    return palette.take(jnp.where(ashore, colour, SEA_COLOUR), axis=0, mode="clip")
