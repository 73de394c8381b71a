"""The guidance stage: an arm's advice, with its fidelity and its form for a reader."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

from guiderail.envs import CheckedEnv
from guiderail.errors import GuiderailError
from guiderail.guidance import Mechanism, Situations
from guiderail.io import write_table
from guiderail.io.files import write_atomic
from guiderail.stats.terms import ADVICE_TEXT
from guiderail.studies.gymnasium.advising import (
    as_control,
    mechanism_of,
    prompt_in,
    read_advice,
    save_advice,
)
from guiderail.studies.gymnasium.datasets import read_sample
from guiderail.studies.gymnasium.settings import Guidance
from guiderail.study import Job, folders_by_seed, save_cases


def run(job: Job[Guidance], extra: Callable[[Any], dict[str, Any]] = lambda _: {}) -> None:
    """`extra` takes the function that gives the environment, and gives more fields of `Problem`."""
    settings, stack = job.settings, ExitStack()

    @cache
    def get_env() -> CheckedEnv:
        assert settings.task
        return stack.enter_context(CheckedEnv(settings.task))

    with stack:
        mechanism = mechanism_of(
            settings.trial.guiding if settings.trial else settings.advice,
            job.model,
            settings.actions,
            settings.calibration,
            goals=tuple(settings.task.goals if settings.task else ()),
            prompt=prompt_in(job, settings.advice),
            get_env=get_env,
            get_situations=lambda: read_sample(Situations, job.inputs["descriptions"]),
            samples=settings.samples,
            **extra(get_env),
        )
        _write(job, mechanism)


def _advice(job: Job[Guidance], mechanism: Mechanism) -> dict[str, Any]:
    if "model" in job.inputs:
        return read_advice(job.inputs["model"])
    if not job.settings.advice.asks:
        return mechanism.scripted()
    require_few_descriptions(mechanism, job.settings.steps, job.settings.max_descriptions)
    return mechanism.ask()


def require_few_descriptions(mechanism: Mechanism, steps: int, limit: int) -> None:
    if (
        "describe" in mechanism.needs
        and (met := mechanism.problem.situations).expected(steps) > limit
    ):
        raise GuiderailError(f"{met.too_many(steps)}, or raise `max_descriptions`")


def _write(job: Job[Guidance], mechanism: Mechanism) -> None:
    """Advice is used as it reads back from its file, as it will be in training."""
    source = job.settings.advice
    save_advice(job.out, _advice(job, mechanism))
    for seed, folder in folders_by_seed(job.out, job.settings.seeds).items():
        if source.twin:
            save_advice(folder, as_control(mechanism, read_advice(job.out), source.twin, seed))
        review = mechanism.review(read_advice(job.out, seed), seed)
        review.fidelity.save(folder)
        for name, table in review.tables.items():
            write_table(folder / f"{name}.csv", table)
        if review.text:
            write_atomic(folder / ADVICE_TEXT, review.text + "\n")
    if source.asks and "model" not in job.inputs:  # with noise, those of the last seed
        save_cases(job.out, review.cases)
