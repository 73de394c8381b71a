"""The excavator's actions, and its shapes as tables of integers.

Cells are (row, col). Direction k points along (-sin 30k, cos 30k): 0 is right and 3 is up.
"""

import numpy as np

WAIT, FORWARD, BACKWARD, CLOCKWISE, ANTICLOCKWISE, CABIN_CLOCKWISE, CABIN_ANTICLOCKWISE, BUCKET = (
    range(-1, 7)
)
ACTIONS, DIRECTIONS, REMEMBERED = 7, 12, 5
CELL_METRES, MOVE_CELLS = 0.6875, 6
CLEARANCE = 2  # cells from a ditch within which no soil may be dumped
MIDDLE = 15  # a shape is 32 cells a side, with the machine at this row and column

_ROWS, _COLS = np.mgrid[:32, :32] - MIDDLE
_SIN, _COS = (f(np.radians(30 * np.arange(DIRECTIONS)))[:, None] for f in (np.sin, np.cos))


def _corners() -> np.ndarray:
    u, v = np.array([(-2, -4), (3, -4), (3, 5), (-2, 5)]).T
    turned = np.stack([u * _COS - v * _SIN, u * _SIN + v * _COS], axis=-1).round(9)
    return np.asarray(np.sign(turned) * np.ceil(np.abs(turned)), int)


def _strictly_inside(corners: np.ndarray) -> np.ndarray:
    sides = [
        np.sign((r1 - r0) * (_COLS - c0) - (c1 - c0) * (_ROWS - r0))
        for (r0, c0), (r1, c1) in zip(corners, np.roll(corners, -1, axis=0), strict=True)
    ]
    return np.asarray(np.abs(np.sum(sides, axis=0)) == len(corners))


def _sectors() -> np.ndarray:
    bearing = np.degrees(np.arctan2(-_ROWS, _COLS))
    off = (bearing - 30 * np.arange(DIRECTIONS)[:, None, None] + 180) % 360 - 180
    return np.asarray(np.abs(off).round(9) <= 30)


CORNERS = _corners()
FOOTPRINTS = np.array([_strictly_inside(corners) for corners in CORNERS])
MOVES = np.rint(MOVE_CELLS * np.hstack([-_SIN, _COS])).astype(int)
SECTORS = _sectors()
WITHIN_RING = _ROWS**2 + _COLS**2 < 57
RING = ~WITHIN_RING & (_ROWS**2 + _COLS**2 <= 182)
WORKSPACES = SECTORS & RING
