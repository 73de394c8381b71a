"""The grid of cells that covers the island. A row runs along x, and row 0 is the bottom."""

import numpy as np

from guiderail.envs.wildfire.island import COAST

CELLS = 60
SIDE = 2 * COAST / CELLS
CENTRES = ((np.arange(CELLS) + 0.5) * SIDE - COAST).astype(np.float32)

# A burning cell holds BURNING plus the ticks that it has burnt for.
BARE, GREEN, WET, BURNT, BURNING = range(5)
VILLAGE_RADIUS = 100.0  # nothing grows within it

# For the first five, by their codes, and then the village and the sea.
COLOURS = np.array(
    [
        (222, 210, 172),
        (92, 148, 84),
        (108, 190, 236),
        (62, 56, 54),
        (255, 112, 20),
        (204, 121, 167),
        (28, 78, 128),
    ],
    np.uint8,
)
VILLAGE_COLOUR, SEA_COLOUR = 5, 6
