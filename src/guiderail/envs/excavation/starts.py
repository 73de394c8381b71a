"""Where a machine may start."""

from collections.abc import Sequence

import numpy as np

from guiderail.envs.excavation.machine import CORNERS, DIRECTIONS, FOOTPRINTS, MIDDLE
from guiderail.envs.excavation.site import Map

EDGE = 4  # cells that a start keeps from each side
TRIES = 2000
Start = tuple[int, int, int]  # row, column, base

_BODIES = [np.argwhere(footprint) - MIDDLE for footprint in FOOTPRINTS]


def body(start: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns under a machine."""
    rows, cols = (_BODIES[start[2]] + start[:2]).T
    return rows, cols


def closed_cells(map: Map) -> np.ndarray:
    return np.asarray(map.obstacle | (map.terrain != 0))


def fits(closed: np.ndarray, start: Start) -> bool:
    corners, size = CORNERS[start[2]] + start[:2], len(closed)
    inside = min(start[:2]) >= EDGE and max(start[:2]) < size - EDGE
    return inside and corners.min() >= 0 and corners.max() < size and not closed[body(start)].any()


def random_start(closed: np.ndarray, rng: np.random.Generator) -> Start | None:
    """None where there is next to no room."""
    for _ in range(TRIES):
        row, col, base = rng.integers((EDGE, EDGE, 0), (*[len(closed) - EDGE] * 2, DIRECTIONS))
        if fits(closed, start := (int(row), int(col), int(base))):
            return start
    return None
