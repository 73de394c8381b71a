"""The site as the planner imagines it, before and after a load is taken or dumped."""

from bisect import bisect_left
from functools import partial
from typing import NamedTuple, Self

from guiderail.studies.excavation.learning.scripted.reach import Cells, Grid, Pose, touching


def _count_below(cells: Cells, place: int) -> int:
    return cells.bit_count() - (cells >> place).bit_count()


class SiteModel(NamedTuple):
    solid: Cells  # obstacles, ditches and what is barred
    piles: Cells
    to_dig: Cells
    stray: Cells  # piles that must be cleared
    free: Cells  # for soil
    zone: Cells

    @property
    def work(self) -> Cells:
        return self.to_dig | self.stray

    def taken(self, grid: Grid, reach: Cells) -> tuple[Self, int]:
        """After an empty bucket is used, with the cells that it clears."""
        if lifted := reach & self.piles:
            cleared = self._replace(piles=self.piles ^ lifted, stray=self.stray & ~lifted)
            return cleared, lifted.bit_count()
        dug = reach & self.to_dig
        free = self.free & ~touching(dug, grid.clearance)
        after = self._replace(solid=self.solid | dug, to_dig=self.to_dig ^ dug, free=free)
        return after, dug.bit_count()

    def dumped(self, reach: Cells, load: int) -> Self | None:
        room = reach & self.free
        heap = room & self.zone or room
        if heap.bit_count() > load:  # the lowest cells, a unit each
            kept = range(heap.bit_length() + 1)
            heap &= (1 << bisect_left(kept, load, key=partial(_count_below, heap))) - 1
        stray = self.stray | heap & (~self.zone if self.zone else self.to_dig)
        after = self._replace(piles=self.piles | heap, stray=stray, free=self.free ^ heap)
        return after if heap else None

    def lost(self, grid: Grid, pose: Pose) -> int:
        """The cells of work that are out of reach for good."""
        if not self.cut_off(grid, pose):
            return 0
        return grid.out_of_reach(pose, self.solid, self.work)[0].bit_count()

    def cut_off(self, grid: Grid, pose: Pose) -> float:
        """Those out of reach until piles are moved, and a little more if it is hemmed in."""
        cells, room = grid.out_of_reach(pose, self.solid | self.piles, self.work)
        return cells.bit_count() + 20 / room**0.5 if cells else 0
