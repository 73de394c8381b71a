"""The terms in which a study tells the report what it draws."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

from guiderail.io.settings import AnyCase, OneOrMore, Settings
from guiderail.stats.terms import Metric

GuideKind = Annotated[
    Literal["none", "scripted", "model", "blind", "scrambled", "file", "human"],
    AnyCase,
    BeforeValidator(lambda guide: "none" if guide is None else guide),
]
# The controls that are made from a model arm's answers.
Twin = Literal["blind", "scrambled"]
TWINS: tuple[Twin, ...] = get_args(Twin)
Inches = Annotated[float, Field(ge=1, le=40, strict=True)]

# In a figure's folder: the rest of its caption, and a mark that it had nothing to show.
NOTE, NOTHING_DRAWN = "note.txt", "nothing-drawn"

GUIDES = "unguided|scripted|model|blind|scrambled|human"
ACRONYMS = re.compile(r"\b(?:ppo|td3|bc|kl|llm|jax)\b")
SIMULATORS = {"maniskill": "ManiSkill", "rlbench": "RLBench", "sapien_stand_in": "SAPIEN stand-in"}


def caption_in(folder: Path, opening: str = "") -> str:
    """A stage's caption, followed by the note that its figure left in `folder`."""
    note = (folder / NOTE).read_text("utf-8") if (folder / NOTE).exists() else ""
    return f"{opening} {note}".strip()


def readable(name: str) -> str:
    """A name such as `trees_extinguished`, in words. One with a capital letter stays as it is."""
    if not name.islower() or name in SIMULATORS:
        return SIMULATORS.get(name, name)
    words = re.sub(r"\.(?=[a-z])", ", ", name).replace("_", " ")
    words = re.sub(r"\b(level|planes|fires)(?=\d)", r"\1 ", words)
    return ACRONYMS.sub(lambda word: word[0].upper(), words)


def span(values: Iterable[int] | Iterable[str]) -> str:
    """Such as `10 to 20`, or `10` where the least is also the greatest."""
    ordered = sorted(values)
    return " to ".join(map(str, dict.fromkeys((ordered[0], ordered[-1]))))


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def arm_label(name: str) -> str:
    """Such as `Model, colour` for `model_colour`."""
    guide, rest = re.fullmatch(rf"(?:({GUIDES})(?:_|$))?(.*)", name).groups("")  # type: ignore[union-attr]
    return capitalised(", ".join(filter(None, [guide, readable(rest)])))


def named_as(guide: str, label: str) -> str:
    """A guide that is no model says so, whatever its arm is called."""
    kind = {"scripted": "scripted", "file": "imported"}.get(guide, "")
    return label if kind in label.lower() else f"{label} ({kind})"


class FigureStyle(Settings):
    """The size and font of a figure. What is not given is the figure's own choice.

    Attributes:
        size: Width and height, in inches.
        font: A family that Matplotlib knows.
        font_size: In points.
    """

    size: tuple[Inches, Inches] | None = None
    font: str | None = None
    font_size: float | None = Field(None, ge=4, le=40)


class LatexRows(Settings):
    """What a study's `summary.tex` and `verdicts.tex` show.

    Attributes:
        metrics: By default, the primary one.
        arms: By default, all. A comparison is shown if both its arms are.
    """

    metrics: Annotated[tuple[str, ...], OneOrMore] = ()
    arms: Annotated[tuple[str, ...], OneOrMore] = ()


class Paper(Settings):
    """The published work that a study rebuilds, for the report.

    Attributes:
        citation: Its authors, title and place.
        found: What it reports, in a sentence or two.
        differences: Sentences on how this run differs from it, with its budget first.
    """

    citation: str
    found: str
    differences: tuple[str, ...] = ()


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


class FigureSettings(FigureStyle):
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
