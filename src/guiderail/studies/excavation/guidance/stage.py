"""The guidance stages: an arm's partition of every test map, and its table of answers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from guiderail.envs.excavation.site import LEVELS, Map
from guiderail.guidance import exchanged, with_noise
from guiderail.studies.excavation.guidance import cuts, states
from guiderail.studies.excavation.guidance.cast import states_of
from guiderail.studies.excavation.guidance.partition import (
    Partition,
    read_partitions,
    told_shares,
    write_partitions,
)
from guiderail.studies.excavation.guidance.states import Progress, State, Table
from guiderail.studies.excavation.maps import read_levels
from guiderail.studies.excavation.settings import PARTITIONING, Guidance, Limits
from guiderail.study import Case, Fidelity, Job, Question, folder_for, folders_by_seed, save_cases

EVEN = "even shares"
COVERS = {
    "partitioner": "whether a site is split about as evenly as by the rule, with no mending",
    "delegator": "who is told to drive in each of a few states",
    "operator": "the action in each of a few states",
}

Maps = Mapping[str, Sequence[Map]]


class Answers(NamedTuple):
    partitions: Mapping[str, Sequence[Partition]]
    table: Table


@dataclass(frozen=True)
class Asked:
    """A model's part in a stage. By default, it has none."""

    partitions: cuts.Ask | None = None
    table: Table = field(default_factory=dict)
    questions: Callable[[Map | State], list[Question]] = lambda _: []


def answer(job: Job[Guidance]) -> None:
    settings = job.settings
    asked = import_module(PARTITIONING).prepare(job) if settings.partitioning.asking else Asked()
    table = {**states.right_answers(states_of(settings.cast, "scripted")), **asked.table}
    for seed, folder in folders_by_seed(job.out, settings.draws).items():
        maps = _maps(job, seed)
        sites = [
            (map, (seed, LEVELS.index(level), at))
            for level in maps
            for at, map in enumerate(maps[level])
        ]
        made = iter(cuts.partition_sites(settings.partitioning, sites, asked.partitions))
        partitions = {level: list(islice(made, len(maps[level]))) for level in maps}
        _save(settings, seed, folder, maps, Answers(partitions, table), asked)


def permute(job: Job[Guidance]) -> None:
    for seed, folder in folders_by_seed(job.out, job.settings.draws).items():
        source = folder_for(job.inputs["answers"], seed)
        given = Answers(read_partitions(source), states.read_answers(source))
        _save(job.settings, seed, folder, _maps(job, seed), given, Asked())


def _maps(job: Job[Guidance], seed: int) -> Maps:
    return read_levels(folder_for(job.inputs["maps"], seed), job.settings.levels)


def _own_states(settings: Guidance) -> list[State]:
    """Those that the arm's own guide answers for. A model that writes is asked in episodes."""
    return [] if settings.writes else states_of(settings.cast, settings.guide)


def _corrupted(settings: Guidance, seed: int, maps: Maps, given: Answers) -> Answers:
    """Only the roles of the arm's own guide are touched."""
    table = states.corrupted(given.table, _own_states(settings), settings.noise, seed)
    if settings.partitioning.method != settings.guide:
        return given._replace(table=table)
    partitions = {
        level: list(_swapped(settings, maps[level], own, (seed, LEVELS.index(level))))
        for level, own in given.partitions.items()
    }
    return Answers(partitions, table)


def _swapped(
    settings: Guidance, maps: Sequence[Map], own: Sequence[Partition], stream: tuple[int, int]
) -> Iterator[Partition]:
    """A site that noise hits gets any site's regions, mended to as many as it had itself."""
    sites = range(len(maps))
    others = exchanged(sites, np.random.default_rng(stream))
    givers = with_noise(sites, others, settings.noise, np.random.default_rng([1, *stream]))
    for at, giver in enumerate(givers):
        crew = {"machines": len(own[at].regions), "exact": True}
        limits = settings.partitioning.limits.model_copy(update=crew)
        yield own[at] if giver == at else cuts.made_sound(own[giver].regions, maps[at], limits)


def _split_case(site: str, given: Partition, map: Map, limits: Limits) -> Case:
    """A partition that had to be mended is not a right one."""
    if given.outcome not in ("given", "asked_again"):
        return Case(site, f"one that had to be {given.outcome}", EVEN, task="partitioner")
    even, split = cuts.is_even(given.regions, map, limits), told_shares(given.regions, map)
    return Case(site, EVEN if even else " and ".join(split), EVEN, task="partitioner")


def _cases(
    settings: Guidance, seed: int, maps: Maps, given: Answers, asked: Asked
) -> Iterator[Case]:
    limits, whose = settings.partitioning.limits, f"seed {seed}, " if settings.draws else ""
    for level in maps if settings.partitioning.method == settings.guide else ():
        for at, (map, split) in enumerate(zip(maps[level], given.partitions[level], strict=True)):
            if settings.writes or cuts.offered(map, limits):
                case = _split_case(f"{whose}{level}, site {at + 1}", split, map, limits)
                yield case.answering(*asked.questions(map))
    for state in _own_states(settings):
        choice = given.table[str(state)] or "none"
        role = "delegator" if isinstance(state, Progress) else "operator"
        rule, sensible = " or ".join(state.right), choice in state.right
        case = Case(str(state), choice, rule, task=role, sensible=sensible)
        yield case.answering(*asked.questions(state))


def _save(
    settings: Guidance, seed: int, folder: Path, maps: Maps, given: Answers, asked: Asked
) -> None:
    """Each role of the arm's own guide weighs the same in its fidelity."""
    given = _corrupted(settings, seed, maps, given) if settings.noise else given
    write_partitions(folder, given.partitions)
    states.write_answers(folder, given.table)
    cases, by_role = list(_cases(settings, seed, maps, given, asked)), defaultdict(list)
    for case in cases:
        by_role[case.task].append(case)
    if settings.partitioning.asking:
        first = seed == min(settings.draws, default=seed)  # every seed has the same table
        save_cases(folder, cases if first else by_role.get("partitioner", []))
    shares = {role: fmean(not case.differs for case in own) for role, own in by_role.items()}
    distinct = [{str(split.boxes) for split in level} for level in given.partitions.values()]
    distinct = distinct if "partitioner" in shares else []
    distinct += [{c.choice for c in own} for role, own in by_role.items() if role != "partitioner"]
    Fidelity(
        share=fmean(shares.values()) if shares else None,
        covers="; and ".join(COVERS[role] for role in shares),
        in_sample=bool(shares.keys() - {"partitioner"}),
        alike=not settings.writes and all(len(answers) == 1 for answers in distinct),
        measures={f"{role}_fidelity": share for role, share in shares.items()},
    ).save(folder)
