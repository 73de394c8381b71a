"""Calibration: taking off the liking that a small model has for an action in every situation."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from guiderail.errors import GuiderailError
from guiderail.guidance.guides import Guide, texts_in
from guiderail.guidance.smoothing import CALIBRATION

SHARPENING = 2  # chosen with `CALIBRATION`
LEAST = 1e-6  # a score below it says no more than that the action is ruled out


def calibrated(guide: Guide, descriptions: Iterable[str], strength: float = CALIBRATION) -> Guide:
    """A guide whose scores are divided by each action's usual score, and then sharpened.

    Args:
        guide: Whose scores they are.
        descriptions: A sample of situations. An action's usual score is its geometric mean over
            the distinct ones, and stays the same in any situation that is met later.
        strength: The power of the usual score that is divided out. At 1, an action that really is
            best everywhere would lose all its lead. At 0, the guide is left as it is.
    """
    if not 0 <= strength <= 1:
        raise GuiderailError(f"`strength` should be from 0 to 1, and is {strength}")
    if not (texts := sorted(set(texts_in("descriptions", descriptions)))):
        raise GuiderailError("`descriptions` should hold some situations, to calibrate on")
    sample = guide.scores(texts)
    if not strength or not len(sample := sample[_says_something(sample)]):
        return guide
    usual = np.exp(np.log(sample.clip(min=LEAST)).mean(axis=0))
    return _Calibrated(guide.actions, guide, usual**strength)


def _says_something(scores: np.ndarray) -> np.ndarray:
    """An unusable answer has equal scores, and must keep them."""
    return np.asarray(np.ptp(scores, axis=1) > 0)


@dataclass(frozen=True)
class _Calibrated:
    actions: tuple[str, ...]
    guide: Guide
    liking: np.ndarray

    def scores(self, descriptions: Iterable[str]) -> np.ndarray:
        raw = self.guide.scores(descriptions)
        weights = np.where(_says_something(raw)[:, None], (raw / self.liking) ** SHARPENING, 1)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))
