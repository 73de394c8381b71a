"""A partition for each map, by any guide."""

from collections.abc import Callable, Sequence

import numpy as np

from guiderail.studies.excavation.hybrid import cuts
from guiderail.studies.excavation.hybrid.partition import Partition, Region
from guiderail.studies.excavation.hybrid.settings import Limits, Partitioning
from guiderail.studies.excavation.maps.site import Map

Site = tuple[Map, tuple[int, ...]]  # with the seeds of its random partition
Ask = Callable[[list[Map], Limits], list[Partition]]  # a model


def partitions(
    settings: Partitioning, sites: Sequence[Site], ask: Ask | None = None
) -> list[Partition]:
    limits, rng = settings.limits, np.random.default_rng
    if settings.method == "random":
        return [Partition(cuts.random(map, limits, rng(seeds))) for map, seeds in sites]
    if settings.method == "manual":
        return [Partition(cuts.manual(map, limits)) for map, _ in sites]
    assert ask
    return ask([map for map, _ in sites], limits)


def deranged(partitions: Sequence[Partition], *seeds: int) -> list[tuple[Region, ...]]:
    """For each site, the regions of another."""
    order = np.random.default_rng(seeds).permutation(len(partitions))
    giver = dict(zip(order, np.roll(order, 1), strict=True))
    return [partitions[giver[at]].regions for at in range(len(partitions))]
