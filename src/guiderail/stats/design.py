"""When results are looked at, and the least gain that would matter. Both are set before any run."""

from itertools import pairwise
from typing import Annotated

from pydantic import AfterValidator, Field

from guiderail.io.settings import Settings

MIN_SEEDS = 3  # below these there is no test
ENOUGH_SEEDS = 10  # below these a verdict is a first look
MAX_SEEDS, MAX_LOOKS = 10_000, 20


def _rising(looks: tuple[int, ...]) -> tuple[int, ...]:
    if any(earlier >= later for earlier, later in pairwise(looks)):
        raise ValueError("should rise, as in [10, 15, 20]: each is the number of seeds so far")
    return looks


Looks = Annotated[
    tuple[Annotated[int, Field(ge=MIN_SEEDS, le=MAX_SEEDS, strict=True)], ...],
    Field(min_length=1, max_length=MAX_LOOKS),
    AfterValidator(_rising),
]
Margin = Annotated[float, Field(gt=0, strict=True)]


class Design(Settings):
    """A plain count of seeds is one look."""

    looks: tuple[int, ...]
    margin: float | None = None
    margins: dict[str, float] = Field(default_factory=dict)  # of the tasks that have their own

    @property
    def is_planned(self) -> bool:
        """Whether it has several looks or a margin."""
        return bool(len(self.looks) > 1 or self.margin or self.margins)

    def margin_of(self, task: str) -> float | None:
        return self.margins.get(task, self.margin)

    @property
    def in_words(self) -> str:
        *earlier, last = self.looks
        looks = f"looks at {', '.join(map(str, earlier))} and {last}" if earlier else f"{last}"
        margins = [f"{margin:g} on {task}" for task, margin in self.margins.items()]
        if self.margin:
            margins.append(f"{self.margin:g} elsewhere" if margins else f"{self.margin:g}")
        return (
            f"{looks} seeds, and {'a margin of ' + ', '.join(margins) if margins else 'no margin'}"
        )
