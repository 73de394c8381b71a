"""What a study measures, and which arms it compares."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, Self

from pydantic import Field

from guiderail.io.files import json_text, write_atomic
from guiderail.io.settings import Settings
from guiderail.stats.design import Design

Bounds = tuple[float | None, float | None]
Role = Literal["unguided", "blind", "scrambled", "other"]  # of a control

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
        bounds: The least and the most that it can be, where known. Its intervals stay within.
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

    @property
    def sign(self) -> int:
        """What to multiply its values by, so that more is better."""
        return -1 if self.lower_is_better else 1


class Comparison(Settings):
    """One arm against another, on one metric.

    Attributes:
        arm: The arm that is judged.
        baseline: The arm that it is set against.
        metric: The metric's name.
        primary: Whether the baseline is one of the controls that the arm must beat to have helped.
        condition: The one condition to compare in. By default, each.
        rival: Whether the two differ only in their model, or in their prompt. Such pairs share 5%.
        paired: Whether both arms of a seed share its maps. Each seed's difference is then tested.
    """

    arm: str
    baseline: str
    metric: str
    primary: bool
    condition: str | None = None
    rival: bool = False
    paired: bool = False


class Analysis(Settings):
    """All that a verdict rests on besides the results. It is fixed before any run."""

    metrics: tuple[Metric, ...]
    comparisons: tuple[Comparison, ...]
    design: Design
    roles: dict[str, Role] = Field(default_factory=dict)  # of the arms that are not `other`
    # Of each model arm, the scripted arms that give right advice in the same way.
    references: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    def metric(self, name: str) -> Metric:
        return next(metric for metric in self.metrics if metric.name == name)

    @cached_property
    def role_of(self) -> Mapping[str, Role]:
        return defaultdict(lambda: "other", self.roles)

    @cached_property
    def compared_arms(self) -> frozenset[tuple[str, str]]:
        return frozenset((one.arm, one.baseline) for one in self.comparisons)

    @cached_property
    def arms_in_verdicts(self) -> frozenset[str]:
        """The model arms, their controls and their references."""
        primary = (one for one in self.comparisons if one.primary)
        groups = ((one.arm, one.baseline, *self.references.get(one.arm, ())) for one in primary)
        return frozenset(arm for group in groups for arm in group)


class Answers(NamedTuple):
    """What a model's answers on a task show before any training, as in `Fidelity`."""

    alike: bool = False
    luck: float | None = None


class Fidelity(Settings):
    """How often one piece of guidance is right. An arm's fidelity is the mean of its stages'.

    Attributes:
        format: The version of the file.
        share: Of the cases whose answer is known. None if there are none.
        covers: What those cases are, and what counts as right, as a phrase for the report.
        in_sample: Whether those cases were seen while the prompt was written.
        alike: Whether the answers are so alike that scrambling them changes nothing.
        constant: The share that the best answer would get if it were given everywhere.
        luck: The share of random orders of the answers that would be right as often. It can
            clear a model of luck, if a guidance stage saves it.
        measures: Any others, by name. Each becomes a column of `guidance.csv`.
    """

    FILE: ClassVar[str] = "fidelity.json"

    format: Literal[1] = 1
    share: float | None
    covers: str = ""
    in_sample: bool
    alike: bool = False
    constant: float | None = None
    luck: float | None = None
    measures: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """What `save` wrote."""
        return cls.model_validate_json((folder / cls.FILE).read_bytes())

    def save(self, folder: Path) -> None:
        """Write it where the summary finds it.

        Args:
            folder: The output of a stage that names its `arm`, or any folder below.
        """
        unused = {key for key in ("luck", "measures") if getattr(self, key) in (None, {})}
        write_atomic(folder / self.FILE, json_text(self.model_dump(exclude=unused)))
