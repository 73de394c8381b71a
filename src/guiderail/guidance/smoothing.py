"""How a guide's scores become a prior: the same for every guide, and never quite certain."""

from typing import TYPE_CHECKING

from pydantic import Field

from guiderail.io.settings import Settings

if TYPE_CHECKING:
    import numpy as np

CALIBRATION = 0.5  # the usual strength, chosen on the tuning part of benchmarks/instructions.py


class PriorSmoothing(Settings):
    """The key `prior` of a study, which flattens a guide's scores.

    Attributes:
        temperature: Above 1 flattens the scores, and below 1 sharpens them.
        floor: The least weight of a choice, as a share of the greatest.
    """

    temperature: float = Field(1, ge=0.01, le=100)
    floor: float = Field(0.05, gt=0, le=1)

    def probs(self, scores: "np.ndarray") -> "np.ndarray":
        """The prior's probabilities, from a row of weights for each situation."""
        weights = (scores / scores.max(axis=-1, keepdims=True)) ** (1 / self.temperature)
        floored: np.ndarray = weights.clip(min=self.floor)
        return floored / floored.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]
