"""The guidance stages. Each writes the listener's prior, and how often that prior is right."""

import logging
from itertools import permutations
from pathlib import Path

import numpy as np

from guiderail.studies.say_select.convention import BALLS, CHOICES, NUMBERS
from guiderail.studies.say_select.prior_file import Prior, read_prior, write_prior
from guiderail.studies.say_select.questions import questions
from guiderail.studies.say_select.settings import FromFile, Guidance, Scripted
from guiderail.study import Fidelity, Job, folder_for, folders_by_seed, seed_folder

DERANGEMENTS = [p for p in permutations(range(BALLS)) if all(i != j for i, j in enumerate(p))]
ALIKE = 0.05  # rows whose chances all lie this close are the same advice

log = logging.getLogger(__name__)


def scripted(job: Job[Scripted]) -> None:
    weights = np.where(np.equal.outer(NUMBERS, CHOICES), job.settings.weight, 1.0)
    _publish(job.settings, job.out, (weights / weights.sum(axis=1, keepdims=True)).tolist())


def model(job: Job[FromFile]) -> None:
    scores = job.model.choose(questions(job.files[job.settings.path]))
    prior = [answer.probabilities for answer in scores]
    _publish(job.settings, job.out, prior)
    log.info("the top choice is right for %d of %d numbers", _right(prior), BALLS)


def file(job: Job[FromFile]) -> None:
    _publish(job.settings, job.out, read_prior(job.files[job.settings.path]))


def scrambled(job: Job[Guidance]) -> None:
    for seed in job.settings.seeds:
        prior = read_prior(folder_for(job.inputs["model"], seed) / "prior.csv")
        _save(job.out / seed_folder(seed), corrupted(prior, 1, seed))


def corrupted(prior: Prior, noise: float, seed: int) -> Prior:
    """With that chance, a row gives way to another. At 1 they are deranged."""
    random = np.random.default_rng(seed)
    order = DERANGEMENTS[random.integers(len(DERANGEMENTS))]
    return [prior[other if random.random() < noise else own] for own, other in enumerate(order)]


def _publish(settings: Guidance, out: Path, prior: Prior) -> None:
    for seed, folder in folders_by_seed(out, settings.seeds).items():
        _save(folder, corrupted(prior, settings.noise, seed))


def _right(prior: Prior) -> int:
    """The rows in which the number said is the one top choice. A tie is no advice."""
    rows = zip(NUMBERS, np.array(prior), strict=True)
    return sum(int((row >= row[said]).sum() == 1) for said, row in rows)


def _save(folder: Path, prior: Prior) -> None:
    write_prior(folder / "prior.csv", prior)
    alike = bool(np.ptp(np.array(prior), axis=0).max() <= ALIKE)
    # There are only five cases, so whoever wrote a prompt has seen them all.
    Fidelity(share=_right(prior) / BALLS, in_sample=True, alike=alike).save(folder)
