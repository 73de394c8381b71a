"""A grid over observations that never recur, such as real numbers, so that they can be counted."""

from math import prod

import numpy as np
from jaxtyping import Float

from guiderail.rl.settings import Scales

RECURRING = 0.25  # the share of random steps that repeat an observation, where they are discrete
MAX_AXES = 8  # with more inputs, the grid lies along so many random directions
STEPS_PER_CELL = 100  # of random play
FEWEST_CELLS = 16


def grid_axes(scales: Scales, inputs: int) -> Float[np.ndarray, "inputs axes"]:
    """They divide each input by its spread, and leave texts out."""
    pixels = (np.tile(image.reach, prod(image.shape[:2])) for image in scales.images)
    reach = np.concatenate([scales.reach, *pixels])
    axes = np.random.default_rng(0).normal(size=(len(reach), MAX_AXES))
    axes = np.eye(len(reach)) if len(reach) <= MAX_AXES else axes
    return np.pad(axes / reach[:, None], [(0, inputs - len(reach)), (0, 0)]).astype(np.float32)


def cell_width(scales: Scales, rows: Float[np.ndarray, "steps inputs"]) -> float | None:
    """The width at which random play meets each cell often. None if its observations recur."""
    if _distinct(rows) < (1 - RECURRING) * len(rows):
        return None
    points = rows @ grid_axes(scales, rows.shape[1])
    wanted = max(FEWEST_CELLS, len(rows) / STEPS_PER_CELL)
    widths = points.std(axis=0).max(initial=1e-6) * np.geomspace(0.01, 10, 31)
    enough = (width for width in widths if _distinct(points // width) <= wanted)
    return float(next(enough, widths[-1]))


def _distinct(rows: np.ndarray) -> int:
    return len({row.tobytes() for row in rows})
