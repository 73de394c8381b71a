"""A site before any work."""

from typing import NamedTuple

import numpy as np

MAX_AXES = 3

Box = tuple[int, int, int, int]  # top, left, bottom, right, all included


class Map(NamedTuple):
    target: np.ndarray  # -1 to dig, +1 the dump zone, 0 neither
    obstacle: np.ndarray
    dumpable: np.ndarray
    terrain: np.ndarray  # -1 dug, or the height of a pile
    axes: np.ndarray  # a row of A, B, C for each trench: A * col + B * row + C = 0

    @property
    def size(self) -> int:
        return len(self.target)

    @property
    def work(self) -> np.ndarray:
        """The cells still to dig."""
        return np.asarray((self.target < 0) & (self.terrain >= 0))

    @property
    def axis_distance(self) -> float:
        """How far the dig cells lie from their nearest axis, on average."""
        rows, cols = np.nonzero(self.target < 0)
        a, b, c = self.axes.T[:, :, None]
        return float((np.abs(a * cols + b * rows + c) / np.hypot(a, b)).min(axis=0).mean())


class Snapshot(NamedTuple):
    map: Map  # with the terrain and the dumpable cells of that moment
    poses: np.ndarray  # row, column, base, cabin and load of each machine that is on the site
