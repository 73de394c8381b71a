"""The cuts that are on offer for a site, and the partitioners that need no model."""

from collections.abc import Callable, Sequence
from itertools import combinations, islice, pairwise, product

import numpy as np

from guiderail.envs.excavation.site import Map
from guiderail.errors import GuiderailError
from guiderail.studies.excavation.guidance.partition import (
    Partition,
    Region,
    centred,
    is_sound,
    repaired,
    shares,
    trimmed,
)
from guiderail.studies.excavation.settings import Limits, Method, Partitioning

BLOCKS = 8  # a side, in a site's sketch. A cut runs between blocks, and not beside an outer one.
MAX_OFFERED = 26  # each can have a letter
LEEWAY = 1.1  # times the rule's largest share, which a right partition's may be

Cuts = tuple[tuple[int, ...], tuple[int, ...]]  # the first row of each later band, and column
Site = tuple[Map, tuple[int, ...]]  # with the seeds of its random partition
Ask = Callable[[list[Map], Limits], list[Partition]]  # a model


def edges(map: Map) -> np.ndarray:
    """The first row of each block, which is also its first column."""
    return np.arange(BLOCKS) * map.size // BLOCKS


def sketch(map: Map) -> np.ndarray:
    """The ninths of each block that are to be dug, rounded up. A small model sees only this."""
    starts = edges(map)
    cells = np.add.reduceat(np.add.reduceat(map.work.astype(int), starts), starts, axis=1)
    sides = np.diff(starts, append=map.size)
    return np.asarray(-(-9 * cells // np.outer(sides, sides)))


def _grid(machines: int) -> tuple[int, int]:
    """Bands of rows and of columns, as near to square as can be."""
    columns = max(n for n in range(1, machines + 1) if machines % n == 0 and n * n <= machines)
    return machines // columns, columns


def regions_of(cuts: Cuts, map: Map, limits: Limits) -> tuple[Region, ...]:
    rows, cols = (list(pairwise((0, *along, map.size))) for along in cuts)
    boxes = ((r[0], c[0], r[1] - 1, c[1] - 1) for r, c in product(rows, cols))
    return tuple(trimmed(centred(box), map, limits.max_side) for box in boxes)


def manual(map: Map, limits: Limits) -> tuple[Region, ...]:
    """The whole site, its halves, its quadrants and so on, whatever lies in them."""
    rows, cols = (tuple(map.size * at // n for at in range(1, n)) for n in _grid(limits.machines))
    if limits.max_side and map.size > limits.max_side * (len(cols) + 1):
        raise GuiderailError(
            f"Terra's network sees {limits.max_side} cells a side, so a site of {map.size} "
            f"needs 4, 6 or 8 machines, and not {limits.machines}"
        )
    return regions_of((rows, cols), map, limits)


def offered(map: Map, limits: Limits) -> dict[Cuts, tuple[Region, ...]]:
    """The cuts that leave work for every machine, in a shuffled order."""
    lines, grid = edges(map)[2:-1].tolist(), _grid(limits.machines)
    every = [
        cuts
        for bands in dict.fromkeys((grid, grid[::-1]))
        for cuts in product(combinations(lines, bands[0] - 1), combinations(lines, bands[1] - 1))
    ]
    order = np.random.default_rng(np.argwhere(map.work).sum()).permutation(len(every))
    split = ((every[at], regions_of(every[at], map, limits)) for at in order)
    return dict(islice((one for one in split if is_sound(one[1], map, limits)), MAX_OFFERED))


def _heaviest(cuts: Cuts, map: Map) -> int:
    """The most that any region holds, as the sketch shows it."""
    rows, cols = (np.searchsorted(edges(map), (0, *along)) for along in cuts)
    return int(np.add.reduceat(np.add.reduceat(sketch(map), rows), cols, axis=1).max())


def _off_centre(cuts: Cuts, map: Map) -> float:
    """How unequal the regions are in size, whatever lies in them."""
    sizes = np.outer(*(np.diff((0, *along, map.size)) for along in cuts))
    return float(sizes.var())


def without_a_model(method: Method, site: Site, limits: Limits) -> tuple[Region, ...]:
    """All but `manual` choose among the cuts that a small model is offered."""
    map, seeds = site
    if method == "manual":
        return manual(map, limits)
    if limits.machines == 1:
        return (manual(map, limits)[0]._replace(start=None),)
    if not (among := offered(map, limits)):
        return made_sound((), map, limits).regions
    if method == "random":
        return list(among.values())[np.random.default_rng(seeds).integers(len(among))]
    cost = _heaviest if method == "scripted" else _off_centre
    return among[min(among, key=lambda cuts: cost(cuts, map))]


def is_even(regions: Sequence[Region], map: Map, limits: Limits) -> bool:
    """Whether its busiest machine has about as little to dig as under the rule's partition."""
    best = without_a_model("scripted", (map, ()), limits)
    return max(shares(regions, map)) <= LEEWAY * max(shares(best, map))


def made_sound(regions: Sequence[Region], map: Map, limits: Limits) -> Partition:
    if is_sound(regions, map, limits):
        return Partition(tuple(regions))
    if mended := repaired(regions, map, limits):
        return Partition(mended, "repaired")
    fixed = manual(map, limits)
    return Partition(repaired(fixed, map, limits) or fixed, "replaced")


def partition_sites(
    settings: Partitioning, sites: Sequence[Site], ask: Ask | None = None
) -> list[Partition]:
    if settings.method != "model":
        return [Partition(without_a_model(settings.method, one, settings.limits)) for one in sites]
    assert ask
    return ask([map for map, _ in sites], settings.limits)
