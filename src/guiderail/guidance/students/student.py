"""A student of a guide. It reads only the observation, so training needs no words and no model."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from guiderail.guidance.fidelity import agreement_in_rank, constant_share, top_choice_share
from guiderail.guidance.students.examples import Examples
from guiderail.rl.interfaces import Array, Step

if TYPE_CHECKING:
    from guiderail.guidance.students.network import Fitted
    from guiderail.rl.settings import Scales

HELD_OUT = 5  # one answer in so many, for the measure of agreement
PHRASES, COMMON = 1024, 3  # the most that are read, and the descriptions that each must be in
LONGEST = 3  # words of a phrase
CHUNK = 256  # rows


class Student:
    """It stands in for an `AdviceTable`, and never asks.

    Args:
        labels: The guide's advice in each situation that was asked about.
        then: What a rollout's advice is passed through.
    """

    def __init__(
        self,
        scales: "Scales",
        examples: Examples,
        labels: Array,
        then: Callable[[Array], Array] = np.asarray,
    ) -> None:
        self._advise, self._then = _taught(scales, examples, _frozen(labels), 0), then

    def situations(self, step: Step) -> Array:
        return step.inputs

    def of_rollout(self, situations: Array, active: np.ndarray) -> Array:
        advice = np.asarray(self._advise(situations.reshape(active.size, -1)))
        return self._then(advice).reshape(*active.shape, -1)

    def init(self, step: Step) -> None:
        """It has no state."""

    def look_up(self, state: None, step: Step, rows: Array) -> tuple[None, Array]:
        return None, step.xp.asarray(self._advise(step.inputs))

    def ask(self, start: None, end: None) -> None:
        """It lacks nothing."""


def agreement(scales: "Scales", examples: Examples, labels: Array) -> dict[str, float]:
    """Of a student with answers that were kept from it, beside that of the best constant.

    For choices, it is the share of situations in which its top one is among the guide's. For
    scores, it is the share of pairs that it puts in the guide's order.
    """
    answers = examples.answer_of_row
    rows = np.flatnonzero(_is_held_out(answers, HELD_OUT))
    if labels.shape[1] > 1:  # some answers prefer nothing
        rows = rows[np.ptp(labels[answers[rows]], axis=1) > 0]
    if not len(rows):
        return {}
    given, weights = labels[answers[rows]], 1 / np.bincount(answers[rows])[answers[rows]]
    own = _in_chunks(_taught(scales, examples, _frozen(labels), HELD_OUT), examples.inputs[rows])
    if labels.shape[1] > 1:
        top = given == given.max(axis=1, keepdims=True)
        share, constant = top_choice_share(own, top, weights=weights), constant_share(top, weights)
        return {"student_agreement": share, "student_constant": constant}
    in_order = agreement_in_rank(own[:, 0], given[:, 0])[0]
    return {} if in_order is None else {"student_agreement": in_order, "student_constant": 0.5}


def _frozen(labels: Array) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, labels.tolist()))


def _is_held_out(answers: np.ndarray, every: int) -> np.ndarray:
    return np.asarray((answers >= 0) & (answers % max(every, 1) == every - 1))


@lru_cache(maxsize=2)  # a guide's runs share a student
def _taught(scales: "Scales", examples: Examples, labels: Any, hold_out: int) -> "Fitted":
    """Words often say in short what an observation holds at length, and they cost nothing.

    So a first network learns the answers from both, and labels the steps that were not asked about.
    The student learns from those too, and from the observation alone.
    """
    from guiderail.guidance.students.network import fit  # planning does without JAX

    answers, inputs = examples.answer_of_row, examples.inputs
    is_known, is_free = (answers >= 0) & ~_is_held_out(answers, hold_out), answers < 0
    weights = is_known / np.bincount(answers + 1)[answers + 1]  # each answer counts alike
    targets = np.array(labels, np.float32)[answers]
    words = _phrases_in(examples.descriptions, is_known)
    if is_free.any() and words.any():
        reader = fit(scales, inputs, words, targets, weights)
        targets[is_free] = _in_chunks(reader, inputs[is_free], words[is_free])
        weights = weights / weights.sum() + is_free / len(is_free)
    return fit(scales, inputs, words[:, :0], targets, weights)


def _phrases(text: str) -> set[tuple[str, ...]]:
    sentences = [re.findall(r"[\w.]*\w", sentence) for sentence in text.split(". ")]
    return {
        tuple(words[at : at + length])
        for words in sentences
        for length in range(1, LONGEST + 1)
        for at in range(len(words))
    }


def _phrases_in(descriptions: Sequence[str], is_known: np.ndarray) -> np.ndarray:
    """Which common phrases each has. A rare one, such as a measurement, could only be memorised."""
    phrases = {text: _phrases(text) for text in set(descriptions)}
    known = {text for text, on in zip(descriptions, is_known, strict=True) if on}
    counts = Counter(phrase for text in known for phrase in phrases[text])
    telling = (p for p, n in counts.items() if COMMON <= n < len(known) and "." not in "".join(p))
    commonest = sorted(telling, key=lambda phrase: (-counts[phrase], phrase))[:PHRASES]
    columns = {phrase: at for at, phrase in enumerate(commonest)}
    found = np.zeros((len(descriptions), PHRASES), bool)
    for row, text in zip(found, descriptions, strict=True):
        row[[columns[phrase] for phrase in phrases[text] & columns.keys()]] = True
    return found


def _in_chunks(predict: "Fitted", *given: np.ndarray) -> np.ndarray:
    """All of one size, so that one program is compiled."""
    count = len(given[0])
    chunks = (np.arange(-(-count // CHUNK) * CHUNK) % count).reshape(-1, CHUNK)
    return np.concatenate([predict(*(part[rows] for part in given)) for rows in chunks])[:count]
