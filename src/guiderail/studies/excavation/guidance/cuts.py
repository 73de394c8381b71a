"""Partitions that need no model: manual, random, and the cuts that a small model chooses among."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product

import numpy as np

from guiderail.envs.excavation.site import Map
from guiderail.errors import GuiderailError
from guiderail.studies.excavation.guidance.partition import (
    FAIR,
    Partition,
    Region,
    centred,
    is_sound,
    repaired,
    shares,
    trimmed,
)
from guiderail.studies.excavation.settings import Limits, Partitioning

DRAWS = 100
SKEWS = (2.3, 1, 0.32)  # a cut in two leaves a fifth, half or four fifths of the work before it

Cuts = tuple[tuple[int, ...], tuple[int, ...]]  # the first row of each later band, and column
Site = tuple[Map, tuple[int, ...]]  # with the seeds of its random partition
Ask = Callable[[list[Map], Limits], list[Partition]]  # a model


def _grid(machines: int) -> tuple[int, int]:
    """Bands of rows and of columns, as near to square as can be."""
    columns = max(n for n in range(1, machines + 1) if machines % n == 0 and n * n <= machines)
    return machines // columns, columns


def regions_of(cuts: Cuts, map: Map, limits: Limits) -> tuple[Region, ...]:
    rows, cols = (list(pairwise((0, *along, map.size))) for along in cuts)
    boxes = ((r[0], c[0], r[1] - 1, c[1] - 1) for r, c in product(rows, cols))
    return tuple(trimmed(centred(box), map, limits.max_side) for box in boxes)


def _busy(regions: Sequence[Region], map: Map) -> tuple[Region, ...]:
    return tuple(r for r, share in zip(regions, shares(regions, map), strict=True) if share)


def manual(map: Map, limits: Limits) -> tuple[Region, ...]:
    """The whole site, its halves, its quadrants and so on, whatever lies in them."""
    rows, cols = (tuple(map.size * at // n for at in range(1, n)) for n in _grid(limits.machines))
    if limits.max_side and map.size > limits.max_side * (len(cols) + 1):
        raise GuiderailError(
            f"Terra's network sees {limits.max_side} cells a side, so a site of {map.size} "
            f"needs 4, 6 or 8 machines, and not {limits.machines}"
        )
    return regions_of((rows, cols), map, limits)


def random(map: Map, limits: Limits, rng: np.random.Generator) -> tuple[Region, ...]:
    """Of the draws that cover the work in fair shares, the first with the most regions."""
    if limits.machines == 1:
        return (manual(map, limits)[0]._replace(start=None),)
    margin = int(map.size * (0.3 if limits.machines == 2 else 0.2))
    best: tuple[Region, ...] = ()
    for _ in range(DRAWS):
        places = np.arange(margin, map.size - margin)
        bands = rng.permutation(_grid(limits.machines))
        rows, cols = (tuple(sorted(rng.choice(places, n - 1, False).tolist())) for n in bands)
        regions = _busy(regions_of((rows, cols), map, limits), map)
        fair = all(share >= FAIR / limits.machines for share in shares(regions, map))
        if len(regions) > len(best) and fair and is_sound(regions, map, _at_most(limits)):
            best = regions
        if len(best) == limits.machines:
            break
    whole_fits = map.size <= (limits.max_side or map.size)
    return best or manual(map, limits.model_copy(update={"machines": 1}) if whole_fits else limits)


def _at_most(limits: Limits) -> Limits:
    return limits.model_copy(update={"exact": False})


def _cuts_of(places: np.ndarray, bands: int, skew: float) -> tuple[int, ...]:
    quantiles = np.quantile(places, (np.arange(1, bands) / bands) ** skew)
    return tuple(np.unique(np.ceil(quantiles).astype(int)).tolist())


def candidates(map: Map, limits: Limits) -> dict[Cuts, tuple[Region, ...]]:
    """Sound cuts, fair and unfair, in an order that says nothing of which is which."""
    cells, grid = np.argwhere(map.work), _grid(limits.machines)
    found = {}
    for bands, skew in product(dict.fromkeys((grid, grid[::-1])), SKEWS) if len(cells) else ():
        rows, cols = (_cuts_of(along, n, skew) for along, n in zip(cells.T, bands, strict=True))
        regions = _busy(regions_of((rows, cols), map, limits), map)
        if len(regions) >= min(2, limits.machines) and is_sound(regions, map, limits):
            found[rows, cols] = regions
    order = np.random.default_rng(cells.sum()).permutation(len(found))
    return dict(list(found.items())[at] for at in order)


def made_sound(regions: Sequence[Region], map: Map, limits: Limits) -> Partition:
    if is_sound(regions, map, limits):
        return Partition(tuple(regions))
    if mended := repaired(regions, map, limits):
        return Partition(mended, "repaired")
    return Partition(manual(map, limits), "replaced")


def partition_sites(
    settings: Partitioning, sites: Sequence[Site], ask: Ask | None = None
) -> list[Partition]:
    limits, rng = settings.limits, np.random.default_rng
    if settings.method == "random":
        return [Partition(random(map, limits, rng(seeds))) for map, seeds in sites]
    if settings.method == "manual":
        return [Partition(manual(map, limits)) for map, _ in sites]
    assert ask
    return ask([map for map, _ in sites], limits)
