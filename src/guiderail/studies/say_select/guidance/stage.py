"""The guidance stages. Each writes the listener's prior, and how often that prior is right."""

import logging
from pathlib import Path

import numpy as np

from guiderail.envs.say_select.convention import BALLS, CHOICES, NUMBERS
from guiderail.guidance import alike, exchanged, fidelity_luck, top_choice_share, with_noise
from guiderail.studies.say_select.guidance.prior_file import Prior, read_prior, write_prior
from guiderail.studies.say_select.guidance.questions import questions
from guiderail.studies.say_select.settings import Control, FromFile, Guidance, Scripted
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


def twin(job: Job[Control]) -> None:
    """A speaker says each number as often, so the blind answer is the plain mean."""
    for seed in job.settings.seeds:
        prior = read_prior(folder_for(job.inputs["model"], seed) / "prior.csv")
        if job.settings.twin == "blind":
            prior = [np.mean(prior, axis=0).tolist()] * len(prior)
        else:
            prior = exchanged(prior, np.random.default_rng(seed))
        _save(job.out / seed_folder(seed), prior)


def corrupted(prior: Prior, noise: float, seed: int) -> Prior:
    """With that probability, a row is replaced by the one that scrambling would give."""
    random = np.random.default_rng(seed)
    return with_noise(prior, exchanged(prior, random), noise, random)


def _publish(settings: Guidance, out: Path, prior: Prior) -> None:
    for seed, folder in folders_by_seed(out, settings.seeds).items():
        _save(folder, corrupted(prior, settings.noise, seed))


def _save(folder: Path, prior: Prior) -> None:
    write_prior(folder / "prior.csv", prior)
    # There are only five cases, so whoever wrote a prompt has seen them all.
    share = top_choice_share(prior, NUMBERS)
    luck = fidelity_luck(lambda order: top_choice_share(np.array(prior)[order], NUMBERS), BALLS)
    covers = "the top choice after each of the five numbers"
    Fidelity(share=share, covers=covers, in_sample=True, alike=alike(prior), luck=luck).save(folder)
