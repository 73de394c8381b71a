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
    """The size and font of a figure. What is not given is the figure's own choice.

    Attributes:
        size: Width and height, in inches.
        font: A family that Matplotlib knows.
        font_size: In points.
    """

    size: tuple[Inches, Inches] | None = None
    font: str | None = None
    font_size: float | None = Field(None, ge=4, le=40)


class DrawnArm(Settings):
    """An arm, as a figure shows it.

    Attributes:
        name: As in the tables.
        guide: Which gives it its colour and dashes.
        nth: Its place among the arms with this guide, so that it looks the same in every figure.
        label: In place of its name.
    """

    name: str
    guide: GuideKind
    nth: int
    label: str | None = None


class FigureSettings(Look):
    """The settings of a figure stage.

    Attributes:
        arms: Those to draw, in order.
    """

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
    task: str | None = None  # the one to draw, where there are several
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # arms, by their panel
