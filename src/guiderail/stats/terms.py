"""What a study measures, and which arms it compares."""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field

from guiderail.io.files import json_text, write_atomic
from guiderail.io.settings import Settings

Bounds = tuple[float | None, float | None]

ADVICE_TEXT = "advice.txt"  # a guide's advice in words. The report shows it from a stage of an arm.


class Metric(Settings):
    """A column of `episodes.csv` that is averaged within each seed, and compared across arms.

    Attributes:
        name: The column.
        meaning: For the report: a noun phrase or, for yes or no, a clause.
        primary: Whether the verdict on a model rests on it. One metric of a study is.
        lower_is_better: Which way is a gain.
        yes_or_no: Whether a seed's outcome is 0 or 1.
        optional: Whether some runs have no value, and leave the column empty.
        partial: Whether some episodes have none. A run's mean is then over the rest.
        top: The best value possible, if there is one.
        share: Whether it lies from 0 to 1. Its intervals then do too.
        bounds: The least and the most that it can be, where either is known. Likewise.
        label: A few words for an axis or a column. By default, its name.
    """

    name: str
    meaning: str
    primary: bool = False
    lower_is_better: bool = False
    yes_or_no: bool = False
    optional: bool = False
    partial: bool = False
    top: float | None = None
    share: bool = False
    bounds: Bounds = (None, None)
    label: str = ""

    @property
    def limits(self) -> Bounds:
        """Its `bounds`, or 0 and 1 for a share."""
        return (0, 1) if self.share or self.yes_or_no else self.bounds


class Comparison(Settings):
    """One arm against another, on one metric.

    Attributes:
        arm: The arm that is judged.
        baseline: The arm that it is set against.
        metric: The metric's name.
        primary: Whether it is planned evidence. Holm's correction covers a task's primary ones.
        condition: The one condition to compare in. By default, each.
    """

    arm: str
    baseline: str
    metric: str
    primary: bool
    condition: str | None = None


class Fidelity(Settings):
    """How often one piece of guidance is right. An arm's fidelity is the mean of its stages'.

    Attributes:
        format: The version of the file.
        share: Of the cases whose answer is known. None if there are none.
        in_sample: Whether those cases were seen while the prompt was written.
        alike: Whether the answers are so alike that scrambling them changes nothing.
        constant: The share that the best answer would get if it were given everywhere.
        measures: Any others, by name. Each becomes a column of `guidance.csv`.
    """

    FILE: ClassVar[str] = "fidelity.json"

    format: Literal[1] = 1
    share: float | None
    in_sample: bool
    alike: bool = False
    constant: float | None = None
    measures: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """What `save` wrote.

        Args:
            folder: Where it was saved.
        """
        return cls.model_validate_json((folder / cls.FILE).read_bytes())

    def save(self, folder: Path) -> None:
        """Write it where the summary finds it.

        Args:
            folder: The output of a stage that names its `arm`, or any folder below.
        """
        unused = set() if self.measures else {"measures"}
        write_atomic(folder / self.FILE, json_text(self.model_dump(exclude=unused)))
