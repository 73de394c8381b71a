"""The guidance stage: an arm's advice, with its fidelity and its form for a reader."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.situations import Met
from guiderail.errors import GuiderailError
from guiderail.experiment import PPO, OwnTrainer
from guiderail.experiment.arm import without_arrays
from guiderail.experiment.runs import trials
from guiderail.guidance.mechanism import Advice, Mechanism
from guiderail.io.arrays import write_arrays
from guiderail.io.files import json_text, write_atomic
from guiderail.io.settings import changed
from guiderail.io.tables import write_table
from guiderail.llm.cases import save_cases
from guiderail.stats.terms import ADVICE_TEXT
from guiderail.studies.gymnasium.jobs.inputs import (
    ADVICE,
    EXAMPLES,
    arm_of,
    read_advice,
    task_of,
    tuned,
)
from guiderail.studies.gymnasium.jobs.marking import further_cases
from guiderail.studies.gymnasium.settings import Guidance
from guiderail.study import Job
from guiderail.study.stages import folders_by_seed


def run(job: Job[Guidance]) -> None:
    settings, trial = job.settings, job.settings.trial
    spec = settings.task or EnvSpec(environment="", actions=settings.actions)  # it plays in none
    task = task_of(job, spec, settings.advice, settings.samples)
    arm = arm_of(job, settings.advice, calibration=settings.calibration)
    more: dict[str, Any] = {"prompt": None} if settings.advice.twin else {}  # a twin asks nothing
    if trial:
        arm, gamma = replace(arm, strength=trial.guiding.strength), trial.guiding.gamma
        own = trial.trainer and OwnTrainer(trial.steps, trial.trainer, gamma)
        learner = own or PPO(
            trial.steps, changed(trial.ppo, tuned(job) | trial.changes), trial.network
        )
        more |= trials(task, arm, learner)
    mechanism = arm.mechanism_on(task, **more)
    if settings.advice.asks:
        require_few_descriptions(mechanism, settings.steps, settings.max_descriptions)
    met: list[Met] = []  # by a guide that plays while it gets its advice
    task.reader.witness = met.append if settings.marked else None
    shared = read_advice(job.inputs["model"]) if settings.advice.twin else arm.advise(mechanism, 0)
    _save(job.out, shared)
    if arrays := without_arrays(shared)[1]:
        write_arrays(job.out / EXAMPLES, **arrays)
    for seed, folder in folders_by_seed(job.out, settings.seeds).items():
        if settings.advice.twin:
            _save(folder, arm.advise(mechanism, seed, shared))
        review = mechanism.review(read_advice(job.out, seed), seed)
        review.fidelity.save(folder)
        for name, table in review.tables.items():
            write_table(folder / f"{name}.csv", table)
        if review.text:
            write_atomic(folder / ADVICE_TEXT, review.text + "\n")
    if settings.advice.asks:  # with noise, those of the last seed
        further = further_cases(task, replace(arm, advice=shared), met, review.cases)
        save_cases(job.out, [*review.cases, *further])


def _save(folder: Path, advice: Advice) -> None:
    write_atomic(folder / ADVICE, json_text({"format": 1} | without_arrays(advice)[0]))


def require_few_descriptions(mechanism: Mechanism, steps: int, limit: int) -> None:
    if "describe" in mechanism.needs and (met := mechanism.task.situations).expected(steps) > limit:
        raise GuiderailError(f"{met.too_many(steps)}, or raise `max_descriptions`")
