"""A partition for each map, by any guide."""

from collections.abc import Callable, Sequence

import numpy as np

from guiderail.envs.excavation.site import Map
from guiderail.studies.excavation.guidance import cuts
from guiderail.studies.excavation.guidance.partition import Partition
from guiderail.studies.excavation.settings import Limits, Partitioning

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
