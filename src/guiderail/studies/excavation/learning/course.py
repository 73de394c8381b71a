"""The maps and starts that a policy trains on, and the reward that guiderail shapes for it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Int

from guiderail.errors import GuiderailError
from guiderail.studies.excavation.levels import SIZE, max_steps
from guiderail.studies.excavation.maps.dataset import read_level
from guiderail.studies.excavation.maps.site import Map
from guiderail.studies.excavation.maps.starts import closed_cells, random_start
from guiderail.studies.excavation.simulator import bits, rules
from guiderail.studies.excavation.simulator.rules import Effect, Ground, Machine, Site, State
from guiderail.study import Job

STARTS = 16  # for each map
HALO, A_CELL, A_LIFT = 4, 0.004, 0.03  # cells around the work, and rewards beside 1 for success


class Course(NamedTuple):
    sites: Site  # every level's maps, one level after another
    grounds: Ground
    machines: Machine  # `STARTS` for each map
    first: Int[Array, "levels"]
    maps: Int[Array, "levels"]
    max_steps: Int[Array, "levels"]

    def start(self, level: Array | np.ndarray, luck: Array | np.ndarray) -> State:
        """`luck` is any whole number from 0 up."""
        map = self.first[level] + luck // STARTS % self.maps[level]
        site, ground = jax.tree.map(lambda leaf: leaf[map], (self.sites, self.grounds))
        machine = jax.tree.map(lambda leaf: leaf[map, luck % STARTS], self.machines)
        return State(site, ground, machine)


def course_of(levels: Mapping[str, Sequence[Map]], mirrored: bool, seed: int) -> Course:
    rng, worlds, starts = np.random.default_rng(seed), [], []
    for level, maps in levels.items():
        if maps[0].size != SIZE:
            sizes = f"{SIZE} cells a side, and those of {level} have {maps[0].size}"
            raise GuiderailError(f"a policy trains on maps of {sizes}")
        for number, map in enumerate(maps, 1):
            for image in mirror_images(map) if mirrored else [map]:
                closed = closed_cells(image)
                starts.append([random_start(closed, rng) for _ in range(STARTS)])
                if None in starts[-1]:
                    raise GuiderailError(f"map {number} of {level} has no room for a machine")
                worlds.append(rules.site_and_ground(image))
    counts = np.array([len(maps) * (8 if mirrored else 1) for maps in levels.values()])
    limits = np.array([max_steps(level) for level in levels])
    machines = rules.machines_at(np.array(starts))
    return Course._make(
        (*rules.stacked(worlds), machines, counts.cumsum() - counts, counts, limits)
    )


def course_for(job: Job[Any], seed: int) -> Course:
    levels = {level: read_level(job.inputs["maps"], level) for level in job.settings.levels}
    return course_of(levels, job.settings.mirrored, seed)


def mirror_images(map: Map) -> Iterator[Map]:
    for _ in range(4):
        yield (map := Map._make((*(layer.T for layer in map[:4]), map.axes[:, [1, 0, 2]])))
        a, b, c = map.axes.T
        axes = np.column_stack([-a, b, c + a * (map.size - 1)])
        yield (map := Map._make((*(layer[:, ::-1] for layer in map[:4]), axes)))


def shaped_reward(before: State, after: State, effect: Effect) -> Array:
    """For shrinking the ground around the work, so that a cell left behind costs what a drive back
    would. Lifting soil that was put away is charged, and discounting makes time dear.
    """
    was, now = (bits.total(bits.widened(rules.work_left(*s[:2]), HALO)) for s in (before, after))
    return A_CELL * (was - now) - A_LIFT * (effect.lifted_off_zone > 0) + rules.succeeded(after)
