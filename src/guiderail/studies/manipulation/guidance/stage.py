"""The guidance stages. Each leaves a plan for every task, or the reason that there is none."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from statistics import fmean

from guiderail.envs.manipulation.tasks import TASKS, TaskName
from guiderail.studies.manipulation.guidance.fidelity import agreement
from guiderail.studies.manipulation.guidance.plan_file import Planned, read_plan
from guiderail.studies.manipulation.guidance.scramble import corrupted, scrambled
from guiderail.studies.manipulation.guidance.scripted import default_plan, scripted_plan
from guiderail.studies.manipulation.settings import ASKING, Planning, Scrambling
from guiderail.study import (
    Fidelity,
    Job,
    Settings,
    folder_for,
    folders_by_seed,
    save_cases,
    seed_folder,
)


def scramble_of(source: Planned, seed: int) -> Planned:
    if source.plan is None:
        return Planned(fault="its model arm has no plan to scramble")
    return Planned(plan=scrambled(source.plan, seed))


def plan(job: Job[Planning]) -> None:
    settings = job.settings
    if settings.asking:
        ask = import_module(ASKING).plans_and_cases
        plans, cases = ask(settings.tasks, job.model, settings.asking, job.files)
        save_cases(job.out, cases)
    elif settings.files:
        files = {task: job.files[settings.files[task]] for task in settings.tasks}
        plans = {task: Planned(plan=read_plan(file, task)) for task, file in files.items()}
    else:
        plans = {task: Planned(plan=scripted_plan(task)) for task in settings.tasks}
    for seed, folder in folders_by_seed(job.out, settings.seeds).items():
        _save(folder, {task: _noisy(given, settings.noise, seed) for task, given in plans.items()})


def defaults(job: Job[Settings]) -> None:
    for task in TASKS:
        Planned(plan=default_plan(task)).save(job.out, task)


def _noisy(given: Planned, noise: float, seed: int) -> Planned:
    return Planned(plan=corrupted(given.plan, noise, seed)) if given.plan and noise else given


def scramble(job: Job[Scrambling]) -> None:
    for seed in job.settings.seeds:
        source = folder_for(job.inputs["plans"], seed)
        plans = {task: scramble_of(Planned.load(source, task), seed) for task in job.settings.tasks}
        _save(job.out / seed_folder(seed), plans)


def _save(folder: Path, plans: Mapping[TaskName, Planned]) -> None:
    for task, planned in plans.items():
        planned.save(folder, task)
    share = fmean(agreement(task, planned.plan) for task, planned in plans.items())
    covers = "the plans' agreement with the scripted ones, and not whether they work"
    Fidelity(share=share, covers=covers, in_sample=True).save(folder)
