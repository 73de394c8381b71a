"""The controls that are made from a guide's own answers, and noise."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from guiderail.errors import GuiderailError
from guiderail.guidance.guides import Guide, texts_in

T = TypeVar("T")


def exchanged(answers: Sequence[T], random: np.random.Generator) -> list[T]:
    """The answers under a uniform permutation, which may leave some of them in place.

    Every order must be as likely. A model that knows nothing is then just one more such order,
    which is what the test of luck assumes.

    Args:
        answers: One for each situation.
        random: Draws the permutation.
    """
    return [answers[at] for at in random.permutation(len(answers))]


def scrambled(guide: Guide, descriptions: Iterable[str], seed: int = 0) -> Guide:
    """The control for a guide: it gives the same answers, in a random order.

    If it helps as much as the guide does, then reading the situation was not what helped.

    Args:
        guide: Whose answers it keeps.
        descriptions: The situations whose answers are permuted, in any order. Any other situation
            gets one of those answers at random.
        seed: Picks the permutation. Use a new one for each run.
    """
    if not (texts := sorted(set(texts_in("descriptions", descriptions)))):
        raise GuiderailError("`descriptions` should hold some situations, to permute their answers")
    rows = exchanged(range(len(texts)), np.random.default_rng(seed))
    return _Scrambled(guide.actions, guide.scores(texts), dict(zip(texts, rows, strict=True)), seed)


def blind(guide: Guide, visits: Mapping[str, int]) -> Guide:
    """The control that gives a guide's mean answer, weighted by visits, in every situation."""
    mean = np.average(guide.scores(visits), axis=0, weights=list(visits.values()))
    return _Scrambled(guide.actions, mean[None], rows={}, seed=0)  # a pool of one answer


@dataclass(frozen=True)
class _Scrambled:
    actions: tuple[str, ...]
    answers: np.ndarray
    rows: dict[str, int]  # of `answers`, for the descriptions that were known from the start
    seed: int

    def scores(self, descriptions: Iterable[str]) -> np.ndarray:
        return self.answers[[self._row(text) for text in texts_in("descriptions", descriptions)]]

    def _row(self, text: str) -> int:
        if text in self.rows:
            return self.rows[text]
        return int(random_for(text, self.seed).integers(len(self.answers)))


def random_for(description: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, *hashlib.sha256(description.encode()).digest()])


def with_noise(
    own: Iterable[T], wrong: Iterable[T], noise: float, random: np.random.Generator
) -> list[T]:
    """Guidance that is corrupted on purpose.

    Args:
        own: The guide's answers.
        wrong: What would replace each, such as the answers that `exchanged` gives.
        noise: The probability that each is replaced.
        random: Draws which are.
    """
    pairs = zip(own, wrong, strict=True)
    return [other if random.random() < noise else given for given, other in pairs]


def with_actions_permuted(
    scores: np.ndarray, description: str, noise: float, seed: int
) -> np.ndarray:
    """One situation's scores, perhaps given to other actions.

    Args:
        scores: One for each action.
        description: The situation. It keeps its permutation, as a wrong belief would.
        noise: The probability that the scores are permuted.
        seed: The run's.
    """
    random = random_for(description, seed)
    return random.permutation(scores) if random.random() < noise else scores
