"""The evaluate stage. Every arm works the same unseen maps, once for each kind of intervention."""

from collections import Counter
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path

import pandas as pd

from guiderail.studies.excavation import film
from guiderail.studies.excavation.drivers.policy import Policy
from guiderail.studies.excavation.drivers.policy_file import FILE
from guiderail.studies.excavation.hybrid import guides
from guiderail.studies.excavation.hybrid.episode import Case
from guiderail.studies.excavation.hybrid.moment import Guide
from guiderail.studies.excavation.hybrid.partitions_file import read_partitions
from guiderail.studies.excavation.hybrid.rounds import Shift
from guiderail.studies.excavation.hybrid.settings import BACKEND, GUIDING, Evaluation, condition_of
from guiderail.studies.excavation.levels import LEVELS
from guiderail.studies.excavation.maps.dataset import read_level
from guiderail.studies.excavation.maps.site import Map
from guiderail.study import Job, Run, folder_for, seed_folder
from guiderail.tables import join_tables, read_table, write_table

TABLES = ("episodes.csv", "choices.csv")


def run(job: Job[Evaluation]) -> None:
    settings = job.settings
    maps = {level: read_level(job.inputs["maps"], level) for level in settings.levels}
    policy = Policy.load(next(job.inputs["policy"].rglob(FILE))) if "policy" in job.inputs else None

    def test_seed(run: Run) -> None:
        cases, rows, choices = _cases(job, maps, run.seed), [], []
        filmed = next((case for case in cases if (run.seed, case.level) == settings.filmed), None)
        for intervention in settings.interventions:
            condition, tallies = (
                condition_of(intervention),
                {level: Counter[str]() for level in maps},
            )
            shift = Shift(settings.working, intervention, _guide(job, run, condition), policy)
            names = {
                "backend": BACKEND,
                "condition": condition,
                "arm": settings.arm,
                "seed": run.seed,
            }
            for at, episode in enumerate(shift.work(cases, filmed)):
                level, number, _, partition, _ = episode.case
                place = {"episode": at % (len(maps[level]) * settings.episodes), "map": number}
                rows.append({"task": level, **names, **place, **episode.measures})
                tallies[level].update(episode.tally)
                if episode.snapshots:
                    film.save(run.out / film.FILE, episode.snapshots, partition.regions)
            choices += [
                {"task": level, **names, **{name: tally[name] for name in guides.CHOICES}}
                for level, tally in tallies.items()
            ]
            filmed = None
        for name, table in zip(TABLES, (rows, choices), strict=True):
            write_table(run.out / name, pd.DataFrame(table))

    job.each_seed(test_seed)
    join_tables(job.out, [job.out / seed_folder(seed) for seed in settings.seeds], TABLES)


def _cases(job: Job[Evaluation], maps: Mapping[str, list[Map]], seed: int) -> list[Case]:
    partitions = read_partitions(folder_for(job.inputs["partitions"], seed))
    return [
        Case(level, at + 1, map, partitions[level][at], (seed, LEVELS.index(level), at, again))
        for level in maps
        for at, map in enumerate(maps[level])
        for again in range(job.settings.episodes)
    ]


def _guide(job: Job[Evaluation], run: Run, condition: str) -> Guide:
    if "rates" in job.inputs:
        return _at_rates(job.inputs["rates"] / seed_folder(run.seed), condition)
    if asking := job.settings.asking:
        make: Callable[..., Guide] = import_module(GUIDING).make_guide
        return make(run.model, asking, job.files, job.settings.working.delegation)
    return guides.Rule()


def _at_rates(folder: Path, condition: str) -> Guide:
    choices = read_table(folder / TABLES[1])
    rows = choices[choices["condition"] == condition].to_dict("records")
    return guides.AtRates({r["task"]: Counter({n: r[n] for n in guides.CHOICES}) for r in rows})
