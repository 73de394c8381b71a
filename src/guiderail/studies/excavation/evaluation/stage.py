"""The evaluate stage. Every arm works the same unseen maps, once for each kind of intervention."""

from collections import Counter
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

import pandas as pd

from guiderail.envs.excavation.site import LEVELS, Map
from guiderail.io import read_table
from guiderail.studies.excavation.evaluation import film
from guiderail.studies.excavation.evaluation.episode import Case
from guiderail.studies.excavation.evaluation.shift import Shift
from guiderail.studies.excavation.guidance import guides
from guiderail.studies.excavation.guidance.cast import guide_for
from guiderail.studies.excavation.guidance.guides import Guide
from guiderail.studies.excavation.guidance.partition import read_partitions
from guiderail.studies.excavation.guidance.states import read_answers
from guiderail.studies.excavation.learning.policy import Policy
from guiderail.studies.excavation.learning.policy_file import FILE
from guiderail.studies.excavation.maps import read_levels
from guiderail.studies.excavation.settings import BACKEND, GUIDING, Evaluation, condition_of
from guiderail.study import Job, Run, evaluate_each_seed, folder_for, seed_folder


def run(job: Job[Evaluation]) -> None:
    settings = job.settings

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        maps = read_levels(folder_for(job.inputs["maps"], run.seed), settings.levels)
        trained = folder_for(job.inputs["policy"], run.seed) if "policy" in job.inputs else None
        policy = Policy.load(next(trained.rglob(FILE))) if trained else None
        cases, rows, choices = _cases(job, maps, run.seed), [], []
        filmed = next((case for case in cases if (run.seed, case.level) == settings.filmed), None)
        for intervention in settings.interventions:
            condition = condition_of(intervention)
            tallies = {level: Counter[str]() for level in maps}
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
                    film.save(run.out / film.FILE, episode.snapshots, partition.boxes)
            choices += [
                {"task": level, **names, **{name: tally[name] for name in guides.CHOICES}}
                for level, tally in tallies.items()
            ]
            filmed = None
        return {"episodes": pd.DataFrame(rows), "choices": pd.DataFrame(choices)}

    evaluate_each_seed(job, test_seed, "episodes", "choices")


def _cases(job: Job[Evaluation], maps: Mapping[str, list[Map]], seed: int) -> list[Case]:
    partitions = read_partitions(folder_for(job.inputs["answers"], seed))
    return [
        Case(level, at + 1, map, partitions[level][at], (seed, LEVELS.index(level), at, again))
        for level in maps
        for at, map in enumerate(maps[level])
        for again in range(job.settings.episodes)
    ]


def _guide(job: Job[Evaluation], run: Run, condition: str) -> Guide:
    settings, writing = job.settings, None
    if "rates" in job.inputs:
        writing = _at_rates(job.inputs["rates"] / seed_folder(run.seed), condition)
    elif settings.asking:
        asking = import_module(GUIDING)
        prompts = asking.Prompts.of(settings.asking, job.files)
        writing = asking.Writing(run.model, prompts, settings.working.delegation)
    return guide_for(
        settings.cast, read_answers(folder_for(job.inputs["answers"], run.seed)), writing
    )


def _at_rates(folder: Path, condition: str) -> Guide:
    choices = read_table(folder / "choices.csv")
    rows = choices[choices["condition"] == condition].to_dict("records")
    return guides.AtRates({r["task"]: Counter({n: r[n] for n in guides.CHOICES}) for r in rows})
