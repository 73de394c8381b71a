"""The island's measures, its grid of cells, and the nine regions that orders speak of.

x is right, and y is up. A row of cells runs along x, and row 0 is the bottom.
"""

from collections.abc import Sequence

import numpy as np

COAST = 600.0  # from the centre, along either axis
BOUNDARY = 750.0  # where a plane crashes
MAX_STEPS = 3000
POINT = 9000  # plane steps between the points of a curve, as in HIVEX's logs
VILLAGE = (300.0, -300.0)  # unless it is placed at random

CUT = 200.0
WAYPOINT_GAP = 300.0
ROWS, COLUMNS = ("top", "center", "bottom"), ("left", "center", "right")
REGIONS = tuple(f"{row} {column}" for row in ROWS for column in COLUMNS)
WAYPOINTS = tuple((WAYPOINT_GAP * x, WAYPOINT_GAP * y) for y in (1, 0, -1) for x in (-1, 0, 1))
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


def region_at(position: Sequence[float]) -> int:
    """The sea belongs to the nearest region."""
    x, y = position
    return region_of(int(x > CUT) - int(x < -CUT), int(y > CUT) - int(y < -CUT))


def region_of(right: int, up: int) -> int:
    """Each is -1, 0 or 1."""
    return 3 * (1 - up) + right + 1


def bearings(region: int) -> tuple[int, int]:
    """The inverse of `region_of`."""
    return region % 3 - 1, 1 - region // 3


def point_of(plane_steps: int) -> int:
    """The first point at or after them."""
    return -(-plane_steps // POINT) * POINT
