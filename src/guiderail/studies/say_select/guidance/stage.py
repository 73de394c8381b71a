"""The guidance stages. Each writes the listener's prior, and how often that prior is right."""

import logging
from pathlib import Path

import numpy as np

from guiderail.envs.say_select.convention import BALLS, CHOICES, NUMBERS
from guiderail.guidance import alike, deranged, top_choice_share, with_noise
from guiderail.studies.say_select.guidance.prior_file import Prior, read_prior, write_prior
from guiderail.studies.say_select.guidance.questions import questions
from guiderail.studies.say_select.settings import FromFile, Guidance, Scripted
from guiderail.study import (
    Case,
    Fidelity,
    Job,
    folder_for,
    folders_by_seed,
    save_cases,
    seed_folder,
)

log = logging.getLogger(__name__)


def scripted(job: Job[Scripted]) -> None:
    weights = np.where(np.equal.outer(NUMBERS, CHOICES), job.settings.weight, 1.0)
    _publish(job.settings, job.out, (weights / weights.sum(axis=1, keepdims=True)).tolist())


def model(job: Job[FromFile]) -> None:
    scores = job.model.choose(asked := questions(job.files[job.settings.path]))
    prior = [answer.probabilities for answer in scores]
    _publish(job.settings, job.out, prior)
    names = list(map(str, CHOICES))
    cases = (
        Case.scored(f"The partner said {said}.", names, row)
        ._replace(rule=str(said))
        .answering(question)
        for said, row, question in zip(NUMBERS, prior, asked, strict=True)
    )
    save_cases(job.out, cases)
    right = round(BALLS * top_choice_share(prior, NUMBERS))
    log.info("the top choice is right for %d of %d numbers", right, BALLS)


def file(job: Job[FromFile]) -> None:
    _publish(job.settings, job.out, read_prior(job.files[job.settings.path]))


def scrambled(job: Job[Guidance]) -> None:
    for seed in job.settings.seeds:
        prior = read_prior(folder_for(job.inputs["model"], seed) / "prior.csv")
        _save(job.out / seed_folder(seed), corrupted(prior, 1, seed))


def corrupted(prior: Prior, noise: float, seed: int) -> Prior:
    """With that probability, a row is replaced by another."""
    random = np.random.default_rng(seed)
    return with_noise(prior, deranged(prior, random), noise, random)


def _publish(settings: Guidance, out: Path, prior: Prior) -> None:
    for seed, folder in folders_by_seed(out, settings.seeds).items():
        _save(folder, corrupted(prior, settings.noise, seed))


def _save(folder: Path, prior: Prior) -> None:
    write_prior(folder / "prior.csv", prior)
    # There are only five cases, so whoever wrote a prompt has seen them all.
    share = top_choice_share(prior, NUMBERS)
    Fidelity(share=share, in_sample=True, alike=alike(prior)).save(folder)
