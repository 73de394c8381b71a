"""Random sites, with the statistics of Terra's. Ranges include both ends."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from guiderail.envs.excavation.site import LEVELS, MAX_SIZE, SIZE, TERRA_LEVELS, Map

T = TypeVar("T")
Works = tuple[np.ndarray, np.ndarray]  # the cells to dig, and the axes

BARS = {"single": 1, "double": 2, "triple": 3}
FIRST, LAST = 9, 54  # the rows and columns that a trench may use, before it is turned
# Of a large site: the side of the square that holds its works, how many it has, and their levels.
LARGE = {
    "site_128": (MAX_SIZE, (3, 5), TERRA_LEVELS),
    "trenches_128": (76, (8, 12), ("single",)),
}
BORDER_METRES = 3
TRIES = 200
NO_AXES = np.zeros((0, 3))


def generate(level: str, *seeds: int) -> Map:
    rng = np.random.default_rng([LEVELS.index(level), *seeds])
    dig, axes = _large_site(rng, *LARGE[level]) if level in LARGE else _works(level, rng)
    taken, trench = dig.copy(), bool(len(axes))
    obstacle, no_dump = np.zeros((2, *dig.shape), bool)
    for layer, sides, roads in (
        (obstacle, (5, 9) if trench else (6, 8), False),
        (no_dump, (8, 12) if trench else (8, 10), True),
    ):
        for _ in range(_between(rng, 1, 3) * (len(dig) // SIZE)):
            patches = (_patch(rng, len(dig), sides, roads) for _ in range(TRIES))
            if patch := next((patch for patch in patches if not taken[patch].any()), None):
                layer[patch] = taken[patch] = True
    target = np.where(dig, -1, 1).astype(np.int8)
    return Map(target, obstacle, ~no_dump, np.zeros_like(target), axes)


def _between(rng: Generator, low: int, high: int) -> int:
    return int(rng.integers(low, high + 1))


def _patch(rng: Generator, size: int, sides: tuple[int, int], roads: bool) -> tuple[slice, ...]:
    lengths = [_between(rng, *sides), _between(rng, *sides)]
    if roads and rng.random() < 0.5:
        lengths[rng.integers(2)] = size
    starts = [_between(rng, 0, size - length) for length in lengths]
    return tuple(slice(at, at + length) for at, length in zip(starts, lengths, strict=True))


def _works(level: str, rng: Generator) -> Works:
    if level.startswith("foundations"):
        return _foundation(rng, 63 if level.endswith("_large") else 31), NO_AXES
    kind, _, diagonal = level.partition("_")
    dig, axes = _until_drawn(lambda: _trenches(rng, BARS[kind]))
    return _turned(dig, axes, 30 * _between(rng, 1, 11)) if diagonal else (dig, axes)


def _until_drawn(draw: Callable[[], T | None]) -> T:
    """Each draw here succeeds at least once in thirty, so the bound is never met."""
    return next(drawn for _ in range(100 * TRIES) if (drawn := draw()) is not None)


def _trenches(rng: Generator, count: int) -> Works | None:
    widths, lengths = ((2, 3), (12, 19)) if count == 1 else ((3, 5), (16, 32))
    bars: list[tuple[int, np.ndarray, np.ndarray]] = []  # the way it runs, its first and last cell
    for _ in range(count):
        width, length = _between(rng, *widths), _between(rng, *lengths)
        if bars:
            other, first, last = bars[rng.integers(len(bars))]
            along, first, end = 1 - other, (first + last + 1) // 2, (first, last)
            first[other] = rng.choice([end[0][other], first[other], end[1][other]])
            first[other] -= width // 2
            first[along] -= (length - 1) * rng.integers(2)
        else:
            along, first = int(rng.integers(2)), rng.integers(FIRST, LAST + 1, 2)
        last = first + np.roll([length, width], along) - 1
        if first.min() < FIRST or last.max() > LAST:
            return None
        bars.append((along, first, last))
    dig, axes = np.zeros((SIZE, SIZE), bool), []
    for along, first, last in bars:
        dig[first[0] : last[0] + 1, first[1] : last[1] + 1] = True
        axes.append((1 - along, along, -(first + last)[1 - along] / 2))
    return dig, np.array(axes)


def _rotation(degrees: float) -> np.ndarray:
    sin, cos = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]]).round(12)


def _turned(dig: np.ndarray, axes: np.ndarray, degrees: int) -> Works:
    """A cell takes the value of the nearest one that turns onto it. Axes turn the same way."""
    turn, centre = _rotation(degrees), SIZE // 2
    source = np.rint((np.moveaxis(np.indices(dig.shape), 0, -1) - centre) @ turn) + centre
    rows, cols = np.moveaxis(source.astype(int).clip(0, SIZE - 1), -1, 0)
    normals = axes[:, 1::-1] @ turn.T  # as (row, col)
    constants = axes[:, 2] + centre * (axes[:, :2].sum(axis=1) - normals.sum(axis=1))
    return dig[rows, cols], np.column_stack([normals[:, ::-1], constants])


def _foundation(rng: Generator, cells: int) -> np.ndarray:
    """A rectangle less some corners, turned, and scaled so that it and its border fill `cells`."""
    half, turn = rng.uniform(8, 20, 2) / 2, _rotation(rng.uniform(0, 90))
    corners = rng.permutation([(1, 1), (1, -1), (-1, 1), (-1, -1)])
    cuts = rng.uniform(0.2, 0.45, (4, 2)) * 2 * half * (np.arange(4) < rng.integers(3))[:, None]
    outline = np.vstack([corners * (half - cuts * way) for way in np.eye(2)]) @ turn.T
    low, high = outline.min(axis=0), outline.max(axis=0)
    metres = (high - low + 2 * BORDER_METRES) / cells
    offsets = np.moveaxis(np.indices((SIZE, SIZE)), 0, -1) - (SIZE - 1) / 2
    points = (offsets * metres + (low + high) / 2) @ turn
    cut_away = (points[..., None, :] * corners > half - cuts).all(axis=-1).any(axis=-1)
    return np.asarray((np.abs(points) <= half).all(axis=-1) & ~cut_away)


def _large_site(
    rng: Generator, span: int, count: tuple[int, int], levels: tuple[str, ...]
) -> Works:
    """The works of several ordinary sites, with roads between them, in a square anywhere on it."""
    dig, road = np.zeros((span, span), bool), FIRST
    for _ in range(_between(rng, *count)):
        cells = np.argwhere(_works(levels[rng.integers(len(levels))], rng)[0])
        cells -= cells.min(axis=0)
        height, width = cells.max(axis=0) + 1 + 2 * road
        for _ in range(TRIES):
            top, left = _between(rng, 0, span - height), _between(rng, 0, span - width)
            if not dig[top : top + height, left : left + width].any():
                dig[top + road + cells[:, 0], left + road + cells[:, 1]] = True
                break
    spare = MAX_SIZE - span
    above, before = _between(rng, 0, spare), _between(rng, 0, spare)
    return np.pad(dig, ((above, spare - above), (before, spare - before))), NO_AXES
