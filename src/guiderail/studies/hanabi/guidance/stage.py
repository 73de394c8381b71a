"""The guidance stages. Each writes a prior, and its balanced accuracy against the exact rule."""

import logging
from pathlib import Path

import numpy as np

from guiderail.envs.hanabi.variants import KINDS, VARIANTS, Hint, Variant
from guiderail.guidance import alike, exchanged
from guiderail.studies.hanabi.guidance import prior_file, questions
from guiderail.studies.hanabi.guidance.descriptions import read_descriptions
from guiderail.studies.hanabi.guidance.prior_file import load_prior
from guiderail.studies.hanabi.guidance.questions import read_instruction
from guiderail.studies.hanabi.settings import Asked, Control, Guidance, Imported
from guiderail.study import Fidelity, Job, folder_for, folders_by_seed, save_cases, seed_folder

NOISE, SCRAMBLING = 0, 1  # streams of a seed's random numbers

log = logging.getLogger(__name__)


def exact_rule(variant: Variant, hint: Hint) -> np.ndarray:
    """The prior that an instruction about this kind of hint asks for."""
    rows = [
        [questions.obeys(hint, last, a) for a in variant.actions] for last in variant.last_moves
    ]
    return np.array(rows, float)


def _same_question(variant: Variant) -> list[int]:
    """For each action, the first with the same description: hints of a kind are one question."""
    first = (a._replace(value=0) if a.kind in ("colour", "rank") else a for a in variant.actions)
    return [variant.actions.index(action) for action in first]


def balanced_accuracy(variant: Variant, prior: np.ndarray, hint: Hint) -> float:
    """Over the paper's questions. Plain accuracy would give 85% to a model that always says no."""
    asked = sorted(set(_same_question(variant)))
    truth, said = exact_rule(variant, hint)[:, asked] == 1, prior[:, asked] > 0.5
    return float(said[truth].mean() + (~said[~truth]).mean()) / 2


def with_noise(variant: Variant, prior: np.ndarray, noise: float, seed: int) -> np.ndarray:
    flips = np.random.default_rng([seed, NOISE]).random(prior.shape) < noise
    return np.where(flips[:, _same_question(variant)], 1 - prior, prior)


def scramble(variant: Variant, prior: np.ndarray, seed: int) -> np.ndarray:
    """The kinds of last move are permuted, and each takes the rows of the kind in its place."""
    random = np.random.default_rng([seed, SCRAMBLING])
    kinds = np.array([last.kind for last in variant.last_moves])
    rows = np.arange(len(kinds))
    for kind, donor in zip(KINDS, exchanged(KINDS, random), strict=True):
        if donor != kind:
            theirs = random.permutation(np.flatnonzero(kinds == donor))
            rows[kinds == kind] = np.resize(theirs, (kinds == kind).sum())
    return prior[rows]


def scripted(job: Job[Guidance]) -> None:
    assert job.settings.rule
    _publish(
        job.settings, job.out, exact_rule(VARIANTS[job.settings.variant], job.settings.rule), True
    )


def model(job: Job[Asked]) -> None:
    settings, words = job.settings, read_descriptions(job.inputs["descriptions"])
    instruction = read_instruction(job.files[settings.instruction])
    asked = questions.questions(settings.form, job.files[settings.prompt], instruction, words)
    answered = settings.form, job.model.choose(asked), VARIANTS[settings.variant], words
    prior, cases = questions.table(*answered), questions.cases(*answered, settings.rule)
    linked = (case.answering(question) for case, question in zip(cases, asked, strict=True))
    save_cases(job.out, (case._replace(task=settings.instruction.stem) for case in linked))
    # There are five compact questions, so whoever wrote their prompt has seen them all.
    _publish(settings, job.out, np.array(prior, float), in_sample=settings.form == "compact")


def file(job: Job[Imported]) -> None:
    prior = prior_file.read_prior(job.files[job.settings.path], VARIANTS[job.settings.variant])
    _publish(job.settings, job.out, np.array(prior, float), in_sample=False)


def blind(variant: Variant, prior: np.ndarray) -> np.ndarray:
    """Every last move gets the mean row, weighted by how often random play meets each."""
    from guiderail.studies.hanabi.learning.games import visits  # only this control needs JAX

    return np.tile(np.average(prior, axis=0, weights=visits(variant)), (len(prior), 1))


def twin(job: Job[Control]) -> None:
    variant = VARIANTS[job.settings.variant]
    for seed in job.settings.seeds:
        source = folder_for(job.inputs["model"], seed)
        prior = np.array(load_prior(source))
        is_blind = job.settings.twin == "blind"
        prior = blind(variant, prior) if is_blind else scramble(variant, prior, seed)
        _save(job.settings, job.out / seed_folder(seed), prior, Fidelity.read(source).in_sample)


def _publish(settings: Guidance, out: Path, prior: np.ndarray, in_sample: bool) -> None:
    for seed, folder in folders_by_seed(out, settings.seeds).items():
        noisy = with_noise(VARIANTS[settings.variant], prior, settings.noise, seed)
        _save(settings, folder, noisy, in_sample)


def _save(settings: Guidance, folder: Path, prior: np.ndarray, in_sample: bool) -> None:
    variant = VARIANTS[settings.variant]
    prior_file.write_prior(folder, variant, prior.tolist())
    share = balanced_accuracy(variant, prior, settings.rule) if settings.rule else None
    covers = "every last move and action, with the rule's yes and no weighted equally"
    Fidelity(share=share, covers=covers, in_sample=in_sample, alike=alike(prior)).save(folder)
    if share is not None:
        log.info("balanced accuracy against the %s rule: %.3f", settings.rule, share)
