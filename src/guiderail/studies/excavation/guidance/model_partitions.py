"""A model's partition of each map. It is checked, and mended if it must be."""

from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from guiderail.envs.excavation.site import Map
from guiderail.studies.excavation.guidance import cuts
from guiderail.studies.excavation.guidance.cast import states_of
from guiderail.studies.excavation.guidance.model_guides import chosen
from guiderail.studies.excavation.guidance.partition import Partition, Region, faults
from guiderail.studies.excavation.guidance.prompts import Prompts
from guiderail.studies.excavation.guidance.replies import UnreadableError, read_regions
from guiderail.studies.excavation.guidance.stage import Asked
from guiderail.studies.excavation.guidance.states import State
from guiderail.studies.excavation.settings import Guidance, Limits
from guiderail.study import Job, Model, Question

FAULTS_SHOWN = 6


def by_a_model(maps: list[Map], limits: Limits, model: Model, prompts: Prompts) -> list[Partition]:
    """A site with nothing to dig, only soil to clear, gives it nothing to split."""
    ask = _chosen if prompts.form == "choices" else _written
    answers = iter(ask([map for map in maps if map.work.any()], limits, model, prompts))
    return [next(answers) if map.work.any() else cuts.made_sound((), map, limits) for map in maps]


def _chosen(maps: list[Map], limits: Limits, model: Model, prompts: Prompts) -> list[Partition]:
    pairs = [(map, cuts.offered(map, limits)) for map in maps]
    offered = [[among[cut] for cut in prompts.named(map, among).values()] for map, among in pairs]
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


def prepare(job: Job[Guidance]) -> Asked:
    """For a guidance stage, in which a small model also answers for every state."""
    settings = job.settings
    assert settings.partitioning.asking
    prompts = Prompts.of(settings.partitioning.asking, job.files)
    states = [] if settings.writes else states_of(settings.cast, "model")
    return Asked(
        partitions=partial(by_a_model, model=job.model, prompts=prompts),
        table=chosen(job.model, prompts, states),
        questions=partial(_questions, prompts, settings.partitioning.limits),
    )


def _questions(prompts: Prompts, limits: Limits, about: Map | State) -> list[Question]:
    """None where there was no choice to make."""
    if not isinstance(about, Map):
        return [prompts.about(about)]
    if prompts.form != "choices":
        return [prompts.partition(about, limits)]
    among = cuts.offered(about, limits)
    return [prompts.cut(about, among)] if len(prompts.named(about, among)) > 1 else []
