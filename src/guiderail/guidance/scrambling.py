"""The scrambled control, and noise: a guide's own answers, given where they were not meant."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import permutations
from typing import TypeVar

import numpy as np

from guiderail.errors import GuiderailError
from guiderail.guidance.guides import Guide, texts_in

T = TypeVar("T")

MAX_LISTED = 8  # items whose derangements are all listed; 8 have 14,833


def scrambled(
    guide: Guide, descriptions: Iterable[str] | Mapping[str, float], seed: int = 0
) -> Guide:
    """The control for a guide: it gives the same answers, each in another situation.

    If it helps as much as the guide does, then reading the situation was not what helped.

    Args:
        guide: Whose answers it keeps.
        descriptions: How often each situation is met, as in a `Counter`. Any situation then gets
            the answer of another of these, drawn by that count. Or else a list of two or more,
            which swap their answers. The order does not matter.
        seed: Picks the exchange. Use a new one for each run.
    """
    texts = sorted(set(texts_in("descriptions", descriptions)))
    rows, counted = {text: row for row, text in enumerate(texts)}, isinstance(descriptions, Mapping)
    if len(texts) < 2 - counted:
        raise GuiderailError("`descriptions` should hold two or more situations, to swap answers")
    visits: np.ndarray = np.ones(len(texts))
    givers: dict[str, int] = {}
    if isinstance(descriptions, Mapping):
        counts = np.array(list(descriptions.values()), float)
        if not (np.isfinite(counts) & (counts > 0)).all():
            raise GuiderailError("`descriptions` should have a count above zero for each situation")
        visits = np.bincount([rows[text.strip()] for text in descriptions], counts)
    else:
        givers = dict(
            zip(texts, exchanged(range(len(texts)), np.random.default_rng(seed)), strict=True)
        )
    return _Scrambled(
        guide.actions, guide.scores(texts), rows, givers, np.r_[0, visits.cumsum()], seed
    )


@dataclass(frozen=True)
class _Scrambled:
    actions: tuple[str, ...]
    answers: np.ndarray
    rows: dict[str, int]  # each description's own
    givers: dict[str, int]  # those that are fixed
    edges: np.ndarray  # each row has a stretch between two of them, as long as its count
    seed: int

    def scores(self, descriptions: Iterable[str]) -> np.ndarray:
        return self.answers[[self._giver(text) for text in texts_in("descriptions", descriptions)]]

    def _giver(self, text: str) -> int:
        if text in self.givers:
            return self.givers[text]
        own = self.rows.get(text) if len(self.rows) > 1 else None
        start, end = (0, 0) if own is None else self.edges[own : own + 2]
        drawn = random_for(text, self.seed).random() * (self.edges[-1] - (end - start))
        return int(self.edges[1:-1].searchsorted(drawn + (end - start) * (drawn >= start), "right"))


def random_for(description: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, *hashlib.sha256(description.encode()).digest()])


def exchanged(answers: Sequence[T], random: np.random.Generator) -> list[T]:
    """For each situation, the answer of another. They are passed round one random cycle.

    Args:
        answers: One for each situation.
        random: Draws the cycle.
    """
    order = random.permutation(len(answers))
    giver = dict(zip(order, np.roll(order, 1), strict=True))
    return [answers[giver[at]] for at in range(len(answers))]


def deranged(answers: Sequence[T], random: np.random.Generator) -> list[T]:
    """As `exchanged`, for a few situations, where every order that moves them all is as likely.

    Args:
        answers: One for each of 2 to 8 situations.
        random: Draws the order.
    """
    if not 2 <= len(answers) <= MAX_LISTED:
        raise GuiderailError(f"`deranged` takes 2 to {MAX_LISTED} answers; use `exchanged`")
    orders = _derangements(len(answers))
    return [answers[at] for at in orders[random.integers(len(orders))]]


@cache
def _derangements(count: int) -> list[tuple[int, ...]]:
    return [p for p in permutations(range(count)) if all(i != j for i, j in enumerate(p))]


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
