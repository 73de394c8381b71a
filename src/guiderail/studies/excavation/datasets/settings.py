"""All that can change a dataset."""

from pathlib import Path
from typing import Literal

from guiderail.study import Settings


class Dataset(Settings):
    phase: Literal["train", "test"]  # they share no map
    levels: tuple[str, ...]
    first: int
    count: int
    source: Path | None  # a user's dataset, in place of the generators

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.count)
