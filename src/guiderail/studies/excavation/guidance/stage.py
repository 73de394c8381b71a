"""The guidance stages: an arm's partition of every test map."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from itertools import islice
from pathlib import Path
from statistics import fmean

import numpy as np

from guiderail.envs.excavation.site import LEVELS, Map
from guiderail.guidance import alike, exchanged, with_noise
from guiderail.studies.excavation.guidance import cuts
from guiderail.studies.excavation.guidance.cuts import partition_sites
from guiderail.studies.excavation.guidance.partition import (
    Partition,
    is_fair,
    read_partitions,
    told_shares,
    write_partitions,
)
from guiderail.studies.excavation.maps import read_levels
from guiderail.studies.excavation.settings import PARTITIONING, Guidance, Limits
from guiderail.study import (
    Case,
    Fidelity,
    Job,
    folder_for,
    folders_by_seed,
    save_cases,
    seed_folder,
)

FAIR = "fair shares"

Maps = Mapping[str, Sequence[Map]]


def partition(job: Job[Guidance]) -> None:
    settings, maps = job.settings.partitioning, read_levels(job.inputs["maps"], job.settings.levels)
    ask, asked, ahead = (
        import_module(PARTITIONING).prepare(job) if settings.asking else (None, None, [])
    )
    places = [(level, at) for level in maps for at in range(len(maps[level]))]
    for seed, folder in folders_by_seed(job.out, job.settings.seeds).items():
        sites = [(maps[level][at], (seed, LEVELS.index(level), at)) for level, at in places]
        made = iter(partition_sites(settings, sites, ask))
        partitions = {level: list(islice(made, len(maps[level]))) for level in maps}
        if job.settings.noise:
            partitions = _swapped(job.settings, maps, partitions, seed)
        cases = _save(job, folder, maps, partitions)
    if asked:  # with noise, the cases of the last seed
        by_model = settings.method == "model"
        linked = (
            case.answering(*asked(maps[level][at], settings.limits)) if by_model else case
            for case, (level, at) in zip(cases, places, strict=True)
        )
        save_cases(job.out, [*linked, *ahead])


def permute(job: Job[Guidance]) -> None:
    maps = read_levels(job.inputs["maps"], job.settings.levels)
    for seed in job.settings.seeds:
        given = read_partitions(folder_for(job.inputs["partitions"], seed))
        _save(job, job.out / seed_folder(seed), maps, _swapped(job.settings, maps, given, seed))


def _swapped(
    settings: Guidance, maps: Maps, given: Mapping[str, Sequence[Partition]], seed: int
) -> dict[str, list[Partition]]:
    """A site that noise hits gets that of any site of its level, mended by the same rule."""
    limits, partitions = settings.partitioning.limits, {}
    for level in maps:
        original, stream = given[level], (seed, LEVELS.index(level))
        sites = range(len(original))
        others = exchanged(sites, np.random.default_rng(stream))
        givers = with_noise(sites, others, settings.noise, np.random.default_rng([1, *stream]))
        partitions[level] = [
            original[at]
            if giver == at
            else cuts.made_sound(original[giver].regions, maps[level][at], limits)
            for at, giver in enumerate(givers)
        ]
    return partitions


def _case(site: str, given: Partition, map: Map, limits: Limits) -> Case:
    """A partition that had to be mended is not a right one."""
    if given.outcome not in ("given", "asked_again"):
        return Case(site, f"one that had to be {given.outcome}", FAIR)
    split = " and ".join(told_shares(given.regions, map))
    return Case(site, FAIR if is_fair(given.regions, map, limits) else split, FAIR)


def _save(
    job: Job[Guidance], folder: Path, maps: Maps, partitions: Mapping[str, Sequence[Partition]]
) -> list[Case]:
    write_partitions(folder, partitions)
    limits = job.settings.partitioning.limits
    cases = [
        _case(f"{level}, site {at + 1}", partitions[level][at], map, limits)
        for level in maps
        for at, map in enumerate(maps[level])
    ]
    share = fmean(not case.differs for case in cases)
    same = all(
        alike([p.regions == given[0].regions for p in given]) for given in partitions.values()
    )
    covers = "whether each site is split fairly with no mending, and none of the digging"
    Fidelity(share=share, covers=covers, in_sample=False, alike=same).save(folder)
    return cases
