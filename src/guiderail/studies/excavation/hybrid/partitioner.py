"""A partition for each map, by any guide. A model's is checked, and mended if it must be."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from guiderail.studies.excavation.hybrid import cuts
from guiderail.studies.excavation.hybrid.partition import Partition, Region, faults
from guiderail.studies.excavation.hybrid.prompts import Prompts
from guiderail.studies.excavation.hybrid.replies import UnreadableError, read_regions
from guiderail.studies.excavation.hybrid.settings import Limits, Partitioning
from guiderail.studies.excavation.maps.site import Map
from guiderail.study import Model

FAULTS_SHOWN = 6

Site = tuple[Map, tuple[int, ...]]  # with the seeds of its random partition


def partitions(
    settings: Partitioning, sites: Sequence[Site], model: Model | None, prompts: Prompts | None
) -> list[Partition]:
    limits, rng = settings.limits, np.random.default_rng
    if settings.method == "random":
        return [Partition(cuts.random(map, limits, rng(seeds))) for map, seeds in sites]
    if settings.method == "manual":
        return [Partition(cuts.manual(map, limits)) for map, _ in sites]
    assert model
    assert prompts
    return by_a_model([map for map, _ in sites], limits, model, prompts)


def by_a_model(maps: list[Map], limits: Limits, model: Model, prompts: Prompts) -> list[Partition]:
    """A site with nothing to dig, only soil to clear, gives it nothing to split."""
    ask = _chosen if prompts.form == "choices" else _written
    answers = iter(ask([map for map in maps if map.work.any()], limits, model, prompts))
    return [next(answers) if map.work.any() else cuts.made_sound((), map, limits) for map in maps]


def _chosen(maps: list[Map], limits: Limits, model: Model, prompts: Prompts) -> list[Partition]:
    offered = [cuts.candidates(map, limits) for map in maps]
    pairs = list(zip(maps, offered, strict=True))
    scores = iter(model.choose([prompts.cut(map, among) for map, among in pairs if len(among) > 1]))
    partitions = []
    for map, among in pairs:
        regions = [*among.values(), ()][0]
        if len(among) > 1:
            score = next(scores)
            regions = list(among.values())[np.argmax(score.probabilities)] if score.usable else ()
        partitions.append(cuts.made_sound(regions, map, limits))
    return partitions


@dataclass
class _Reviewer:
    """Says what is wrong with each reply about one map, and keeps the last that could be read."""

    map: Map
    limits: Limits
    regions: tuple[Region, ...] = ()
    complained: bool = False

    def __call__(self, text: str) -> str | None:
        try:
            self.regions = read_regions(text)
            found = "; ".join(islice(faults(self.regions, self.map, self.limits), FAULTS_SHOWN))
        except UnreadableError as error:
            found = str(error)
        self.complained |= bool(found)
        return found or None

    def partition(self) -> Partition:
        made = cuts.made_sound(self.regions, self.map, self.limits)
        if self.complained and made.outcome == "given":
            return made._replace(outcome="asked_again")
        return made


def _written(maps: list[Map], limits: Limits, model: Model, prompts: Prompts) -> list[Partition]:
    reviewers = [_Reviewer(map, limits) for map in maps]
    model.write([prompts.partition(map, limits) for map in maps], reviewers)
    return [reviewer.partition() for reviewer in reviewers]


def deranged(partitions: Sequence[Partition], *seeds: int) -> list[tuple[Region, ...]]:
    """For each site, the regions of another."""
    order = np.random.default_rng(seeds).permutation(len(partitions))
    giver = dict(zip(order, np.roll(order, 1), strict=True))
    return [partitions[giver[at]].regions for at in range(len(partitions))]
