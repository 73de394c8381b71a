"""A model's partition of each map. It is checked, and mended if it must be."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from guiderail.envs.excavation.site import Map
from guiderail.studies.excavation.guidance import cuts
from guiderail.studies.excavation.guidance.cuts import Ask
from guiderail.studies.excavation.guidance.model_guides import Choosing, scored_cases
from guiderail.studies.excavation.guidance.partition import Partition, Region, faults
from guiderail.studies.excavation.guidance.prompts import Prompts
from guiderail.studies.excavation.guidance.replies import UnreadableError, read_regions
from guiderail.studies.excavation.settings import Guidance, Limits
from guiderail.study import Case, Job, Model, Question

FAULTS_SHOWN = 6

Questions = Callable[[Map, Limits], list[Question]]


def by_a_model(maps: list[Map], limits: Limits, model: Model, prompts: Prompts) -> list[Partition]:
    """A site with nothing to dig, only soil to clear, gives it nothing to split."""
    ask = _chosen if prompts.form == "choices" else _written
    answers = iter(ask([map for map in maps if map.work.any()], limits, model, prompts))
    return [next(answers) if map.work.any() else cuts.made_sound((), map, limits) for map in maps]


def _chosen(maps: list[Map], limits: Limits, model: Model, prompts: Prompts) -> list[Partition]:
    pairs = [(map, cuts.candidates(map, limits)) for map in maps]
    offered = [[among[cut] for cut in prompts.offered(map, among).values()] for map, among in pairs]
    asked = [prompts.cut(*pair) for pair, among in zip(pairs, offered, strict=True) if among[1:]]
    scores, partitions = iter(model.choose(asked)), []
    for map, among in zip(maps, offered, strict=True):
        regions = [*among, ()][0]
        if among[1:]:
            score = next(scores)
            regions = among[np.argmax(score.probabilities)] if score.usable else ()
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


def prepare(job: Job[Guidance]) -> tuple[Ask, Questions, list[Case]]:
    """For a guidance stage, which also asks ahead what a small model is asked in episodes."""
    assert job.settings.partitioning.asking
    prompts, ahead = Prompts.of(job.settings.partitioning.asking, job.files), list[Case]()
    if "excavator_choice" in prompts.files:
        # Asked now, the few states are in the store, and the evaluation need not load the model.
        ahead += scored_cases(Choosing(job.model, prompts), job.settings.offers)
    ask = partial(by_a_model, model=job.model, prompts=prompts)
    return ask, partial(partition_questions, prompts), ahead


def partition_questions(prompts: Prompts, map: Map, limits: Limits) -> list[Question]:
    """None where there was no choice to make."""
    if prompts.form != "choices":
        return [prompts.partition(map, limits)]
    among = cuts.candidates(map, limits) if map.work.any() else {}
    return [prompts.cut(map, among)] if len(prompts.offered(map, among)) > 1 else []
