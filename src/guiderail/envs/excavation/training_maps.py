"""The maps and starts that a policy trains on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Int

from guiderail.envs.excavation import rules
from guiderail.envs.excavation.rules import Ground, Machine, Site, State
from guiderail.envs.excavation.site import Map, max_steps
from guiderail.envs.excavation.starts import closed_cells, random_start
from guiderail.errors import GuiderailError

STARTS = 16  # for each map


class TrainingMaps(NamedTuple):
    sites: Site  # every level's maps, one level after another
    grounds: Ground
    machines: Machine  # `STARTS` for each map
    first: Int[Array, "levels"]
    maps: Int[Array, "levels"]
    max_steps: Int[Array, "levels"]

    def start(self, level: Array | np.ndarray, noise: Array | np.ndarray) -> State:
        """`noise` is any whole number from 0 up."""
        map = self.first[level] + noise // STARTS % self.maps[level]
        site, ground = jax.tree.map(lambda leaf: leaf[map], (self.sites, self.grounds))
        machine = jax.tree.map(lambda leaf: leaf[map, noise % STARTS], self.machines)
        return State(site, ground, machine)


def training_maps(levels: Mapping[str, Sequence[Map]], mirrored: bool, seed: int) -> TrainingMaps:
    rng, sites, starts = np.random.default_rng(seed), [], []
    for level, maps in levels.items():
        for number, map in enumerate(maps, 1):
            for image in mirror_images(map) if mirrored else [map]:
                closed = closed_cells(image)
                starts.append([random_start(closed, rng) for _ in range(STARTS)])
                if None in starts[-1]:
                    raise GuiderailError(f"map {number} of {level} has no room for a machine")
                sites.append(rules.site_and_ground(image))
    counts = np.array([len(maps) * (8 if mirrored else 1) for maps in levels.values()])
    limits = np.array([max_steps(level) for level in levels])
    machines = rules.machines_at(np.array(starts))
    return TrainingMaps._make(
        (*rules.stacked(sites), machines, counts.cumsum() - counts, counts, limits)
    )


def mirror_images(map: Map) -> Iterator[Map]:
    for _ in range(4):
        yield (map := Map._make((*(layer.T for layer in map[:4]), map.axes[:, [1, 0, 2]])))
        a, b, c = map.axes.T
        axes = np.column_stack([-a, b, c + a * (map.size - 1)])
        yield (map := Map._make((*(layer[:, ::-1] for layer in map[:4]), axes)))
