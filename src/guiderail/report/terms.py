"""The terms in which a study tells the report what it measures and draws."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field

from guiderail.files import json_text, write_atomic
from guiderail.settings import AnyCase, Settings

Guide = Annotated[
    Literal["none", "scripted", "model", "scrambled", "file", "human"],
    AnyCase,
    BeforeValidator(lambda guide: "none" if guide is None else guide),
]
Inches = Annotated[float, Field(ge=1, le=40, strict=True)]


class Metric(Settings):
    name: str
    meaning: str  # a noun phrase or, for yes or no, a clause
    primary: bool = False
    lower_is_better: bool = False
    yes_or_no: bool = False  # a seed's outcome is 0 or 1
    optional: bool = False  # some runs have no value, and leave its column empty
    partial: bool = False  # some episodes have none, and a run's mean is over the rest
    top: float | None = None  # the best value possible


class Comparison(Settings):
    arm: str
    baseline: str
    metric: str
    primary: bool
    condition: str | None = None  # every one, if not given


class Fidelity(Settings):
    """How often one piece of guidance is right. An arm's fidelity is the mean of its stages'."""

    FILE: ClassVar[str] = "fidelity.json"

    format: Literal[1] = 1
    share: float | None  # None where the right answers are not known
    in_sample: bool  # the cases were seen while the prompt was written
    alike: bool = False  # the answers are so alike that scrambling them changes nothing

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / cls.FILE).read_bytes())

    def save(self, folder: Path) -> None:
        write_atomic(folder / self.FILE, json_text(self.model_dump()))


class Look(Settings):
    size: tuple[Inches, Inches] | None = None  # width and height; the figure's own, if not given
    font: str | None = None
    font_size: float | None = Field(None, ge=4, le=40)  # points


class DrawnArm(Settings):
    name: str
    guide: Guide
    nth: int  # among the study's arms with this guide, so that it looks the same in every figure
    label: str | None = None


class FigureSettings(Look):
    arms: tuple[DrawnArm, ...]


class Series(Settings):
    label: str
    arms: dict[str, float | str]  # where each lies along the axis


class Axis(FigureSettings):
    metric: Metric
    setting: str  # a key that is swept, `fidelity` or `arm`
    series: tuple[Series, ...]


class Curves(FigureSettings):
    steps: str  # what the horizontal axis counts
    panels: dict[str, str]  # a title, by column
