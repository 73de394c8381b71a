"""How a guide's weights become a prior: alike for every guide, and never quite certain."""

from typing import TYPE_CHECKING

from pydantic import Field

from guiderail.settings import Settings

if TYPE_CHECKING:
    import numpy as np


class Shaping(Settings):
    temperature: float = Field(ge=0.01, le=100)
    floor: float = Field(gt=0, le=1)  # the least weight of a choice, as a share of the greatest

    def chances(self, table: "np.ndarray") -> "np.ndarray":
        """For each row of weights."""
        weights = (table / table.max(axis=-1, keepdims=True)) ** (1 / self.temperature)
        floored: np.ndarray = weights.clip(min=self.floor)
        return floored / floored.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]
