"""A site before any work, and the kinds of site, by their folders in a Terra dataset."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator

from guiderail.errors import suggest

FOLDERS = {
    "foundations": "foundations",
    "single": "trenches/single",
    "double": "trenches/double",
    "double_diagonal": "trenches/double_diagonal",
    "triple": "trenches/triple",
    "triple_diagonal": "trenches/triple_diagonal",
    "foundations_large": "foundations_large",
    "site_128": "site_128",
    "trenches_128": "trenches_128",
}
LEVELS = tuple(FOLDERS)
TERRA_LEVELS = LEVELS[:6]  # those that `--level_index` numbers
LARGE_LEVELS = LEVELS[-2:]
SIZE, MAX_SIZE, MIN_SIZE = 64, 128, 16  # cells a side
MAX_AXES = 3

Box = tuple[int, int, int, int]  # top, left, bottom, right, all included


def max_steps(level: str) -> int:
    """An episode of training ends one step after these, as it does in Terra."""
    return 500 if level == "foundations_large" else 400


def _level(name: Any) -> str:
    """By its name, its folder or Terra's index."""
    known = {**dict(zip("012345", LEVELS, strict=False)), **{f: n for n, f in FOLDERS.items()}}
    level = known.get(str(name).lower(), str(name).lower())
    if level not in LEVELS:
        raise ValueError(f"unknown level; {suggest(level, LEVELS)}")
    return level


Level = Annotated[str, BeforeValidator(_level)]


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
