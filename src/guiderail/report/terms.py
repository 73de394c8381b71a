"""The terms in which a study tells the report what it draws."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from guiderail.io.settings import AnyCase, Settings
from guiderail.stats.terms import Metric

GuideKind = Annotated[
    Literal["none", "scripted", "model", "scrambled", "file", "human"],
    AnyCase,
    BeforeValidator(lambda guide: "none" if guide is None else guide),
]
Inches = Annotated[float, Field(ge=1, le=40, strict=True)]


class Look(Settings):
    size: tuple[Inches, Inches] | None = None  # width and height; the figure's own, if not given
    font: str | None = None
    font_size: float | None = Field(None, ge=4, le=40)  # points


class DrawnArm(Settings):
    name: str
    guide: GuideKind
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
