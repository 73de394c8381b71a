"""Where a machine can go. A set of cells is one integer, so a search moves them all at once."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from guiderail.envs.excavation import machine
from guiderail.envs.excavation.machine import (
    ANTICLOCKWISE,
    BACKWARD,
    CLEARANCE,
    CLOCKWISE,
    DIRECTIONS,
    FORWARD,
    MIDDLE,
)

Cells = int  # bit `Grid.place(row, col)` for each
Poses = list[Cells]  # for each base
Runs = dict[int, list[int]]  # a shape's stretches of cells in a row: by length, where each starts
BASES = range(DIRECTIONS)
MARGIN = 16  # columns; no shape reaches as far from its middle
REMEMBERED = 1024  # searches: a site that was imagined before a dig or a dump is then met


class Pose(NamedTuple):
    place: int
    base: int


def places(cells: Cells) -> Iterator[int]:
    while cells:
        yield (place := cells.bit_length() - 1)
        cells ^= 1 << place


def anywhere(poses: Poses) -> Cells:
    cells = 0
    for of_base in poses:
        cells |= of_base
    return cells


def _smears(cells: Cells, lengths: Iterable[int]) -> dict[int, Cells]:
    """For each of some rising lengths, the places at which so long a run would hold a cell."""
    found, length = {}, 1
    for wanted in lengths:
        while length < wanted:
            more = length if 2 * length < wanted else wanted - length
            cells, length = cells | cells >> more, length + more
        found[wanted] = cells
    return found


def _holding(smears: dict[int, Cells], shape: Runs) -> Cells:
    found = 0
    for length, starts in shape.items():
        smeared = smears[length]
        for start in starts:
            found |= smeared >> start if start > 0 else smeared << -start
    return found


def touching(cells: Cells, shape: Runs) -> Cells:
    """The places at which the shape would hold one of the cells."""
    return _holding(_smears(cells, shape), shape)


class Grid:
    """A site of one size, with a margin so that no shape wraps from one row into the next."""

    def __init__(self, size: int) -> None:
        self.stride = 32 * -(-size // 32) + MARGIN
        self.corner = MIDDLE * (self.stride + 1)  # from a shape's first cell to its middle
        self.moves = [int(row * self.stride + col) for row, col in machine.MOVES]
        self.workspaces = [self._cells(shape, 0) for shape in machine.WORKSPACES]
        self.window = (1 << 2 * self.corner) - 1
        self.footprints = [self._runs(shape) for shape in machine.FOOTPRINTS]
        self._lengths = sorted({length for shape in self.footprints for length in shape})
        self._sweep = [(base, abs(self.moves[base])) for base in (*BASES, *reversed(BASES))]
        self.ring, self._ring_cells = self._runs(machine.RING), self._cells(machine.RING, 0)
        self.any_workspace = anywhere(self.workspaces)
        self.clearance, self.halo, self.elbow_room = map(self._square, (CLEARANCE, 4, 6))
        at = np.moveaxis(np.indices((size, size)), 0, -1)[:, :, None]
        self.on_map = [
            self._cells(((at + corners >= 0) & (at + corners < size)).all(axis=(2, 3)), self.corner)
            for corners in machine.CORNERS
        ]
        self.legal = lru_cache(REMEMBERED)(self._legal)
        self.out_of_reach = lru_cache(REMEMBERED)(self._out_of_reach)

    def place(self, row: int, col: int) -> int:
        return row * self.stride + col + self.corner

    def of_board(self, board: np.ndarray) -> Cells:
        rows = np.zeros((board.shape[1], self.stride // 16), "<u2")
        rows[:, :-1] = np.ascontiguousarray(board.T, "<u4").view("<u2")
        return int.from_bytes(rows.tobytes(), "little") << self.corner

    def around(self, cells: Cells, place: int) -> Cells:
        """Moved to line up with `workspaces`."""
        return cells >> (place - self.corner) & self.window

    def workspace(self, place: int, direction: int) -> Cells:
        return self.workspaces[direction] << (place - self.corner)

    def _legal(self, blocked: Cells) -> Poses:
        smears = _smears(blocked, self._lengths)
        shapes = zip(self.on_map, self.footprints, strict=True)
        return [on_map ^ on_map & _holding(smears, footprint) for on_map, footprint in shapes]

    def waves(self, start: Pose, legal: Poses) -> Iterator[Poses]:
        """The poses that are first reached after 0, 1, 2 and more actions."""
        wave = [(base == start.base) << start.place for base in BASES]
        unreached = [cells & ~reached for cells, reached in zip(legal, wave, strict=True)]
        while any(wave):
            yield wave
            wave = [self._next(wave, base) & unreached[base] for base in BASES]
            unreached = [cells ^ reached for cells, reached in zip(unreached, wave, strict=True)]

    def _next(self, poses: Poses, base: int) -> Cells:
        move = abs(self.moves[base])
        return poses[base] << move | poses[base] >> move | poses[base - 1] | poses[base - 11]

    def _out_of_reach(self, start: Pose, blocked: Cells, cells: Cells) -> tuple[Cells, int]:
        """Those of `cells` that no pose in driving range has in its ring, and the poses tried."""
        reached = [(base == start.base) << start.place for base in BASES]
        cells ^= cells & self._ring_cells << (start.place - self.corner)
        legal = self.legal(blocked) if cells else []
        while cells:
            before = reached.copy()
            for base, move in self._sweep:
                here = reached[base]
                there = here << move | here >> move | reached[base - 1] | reached[base - 11]
                reached[base] = here | there & legal[base]
            if reached == before:
                break
            cells ^= cells & touching(anywhere(reached), self.ring)
        return cells, sum(poses.bit_count() for poses in reached)

    def route(self, waves: list[Poses], end: Pose) -> list[int]:
        """The actions from the first wave to a pose of the last."""
        actions, (place, base) = [], end
        for wave in reversed(waves[:-1]):
            earlier = (
                (FORWARD, place - self.moves[base], base),
                (BACKWARD, place + self.moves[base], base),
                (CLOCKWISE, place, (base + 1) % DIRECTIONS),
                (ANTICLOCKWISE, place, (base - 1) % DIRECTIONS),
            )
            action, place, base = next(way for way in earlier if wave[way[2]] >> way[1] & 1)
            actions.append(action)
        return actions[::-1]

    def _cells(self, cells: np.ndarray, shift: int) -> Cells:
        rows = np.pad(cells, ((0, 0), (0, self.stride - cells.shape[1])))
        return int.from_bytes(np.packbits(rows, bitorder="little").tobytes(), "little") << shift

    def _runs(self, shape: np.ndarray) -> Runs:
        offsets = [int(row * self.stride + col) - self.corner for row, col in np.argwhere(shape)]
        runs: Runs = {}
        for _, members in groupby(enumerate(offsets), lambda pair: pair[1] - pair[0]):
            run = [offset for _, offset in members]
            runs.setdefault(len(run), []).append(run[0])
        return dict(sorted(runs.items()))

    def _square(self, cells: int) -> Runs:
        return self._runs(np.abs(np.indices((32, 32)) - MIDDLE).max(axis=0) <= cells)


grid_of = cache(Grid)
