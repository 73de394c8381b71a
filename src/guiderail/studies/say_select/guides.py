"""The guidance stages. Each writes the listener's prior, and how often that prior is right."""

import logging
from itertools import permutations
from pathlib import Path

import numpy as np

from guiderail.studies.say_select.convention import BALLS, CHOICES, NUMBERS
from guiderail.studies.say_select.prior_file import Prior, read_prior, write_prior
from guiderail.studies.say_select.questions import questions
from guiderail.studies.say_select.settings import FromFile, Scrambled, Scripted
from guiderail.study import Fidelity, Job, seed_folder

DERANGEMENTS = [p for p in permutations(range(BALLS)) if all(i != j for i, j in enumerate(p))]
ALIKE = 0.05  # rows whose chances all lie this close are the same advice

log = logging.getLogger(__name__)


def scripted(job: Job[Scripted]) -> None:
    weights = np.where(np.equal.outer(NUMBERS, CHOICES), job.settings.weight, 1.0)
    _save(job.out, (weights / weights.sum(axis=1, keepdims=True)).tolist())


def model(job: Job[FromFile]) -> None:
    scores = job.model.choose(questions(job.files[job.settings.path]))
    share = _save(job.out, [answer.probabilities for answer in scores])
    log.info("the top choice is right for %.0f of %d numbers", share * BALLS, BALLS)


def file(job: Job[FromFile]) -> None:
    _save(job.out, read_prior(job.files[job.settings.path]))


def scrambled(job: Job[Scrambled]) -> None:
    """Each seed gets the model's rows in an order of its own, with no row in its place."""
    prior = read_prior(job.inputs["model"] / "prior.csv")
    for seed in job.settings.seeds:
        order = DERANGEMENTS[np.random.default_rng(seed).integers(len(DERANGEMENTS))]
        _save(job.out / seed_folder(seed), [prior[row] for row in order])


def _save(folder: Path, prior: Prior) -> float:
    write_prior(folder / "prior.csv", prior)
    table = np.array(prior)
    # Right means that the number said is the one top choice. A tie is no advice.
    right = [(row >= row[said]).sum() == 1 for said, row in zip(NUMBERS, table, strict=True)]
    alike = bool(np.ptp(table, axis=0).max() <= ALIKE)
    # There are only five cases, so whoever wrote a prompt has seen them all.
    Fidelity(share=float(np.mean(right)), in_sample=True, alike=alike).save(folder)
    return float(np.mean(right))
