"""One look for every figure, and the same bytes each time that it is drawn."""

import io
import textwrap
import threading
from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from guiderail.io.files import write_atomic
from guiderail.io.tables import write_table
from guiderail.report.terms import (
    NOTE,
    NOTHING_DRAWN,
    DrawnArm,
    FigureSettings,
    arm_label,
    named_as,
)

__all__ = ["colour", "drawing", "label", "line"]

FONT, FONT_SIZE = "DejaVu Sans", 9.0
DOTS_PER_INCH = 200
ARMS_IN_A_ROW = 5
# From the palettes of Okabe and Ito, and of Tol, which stay apart under colour blindness.
COLOURS = {
    "none": ["#555555", "#000000", "#999999"],
    "scripted": ["#0072B2", "#56B4E9", "#332288"],
    "model": ["#D55E00", "#E69F00", "#882255", "#CC79A7"],
    "scrambled": ["#009E73", "#999933", "#117733", "#44AA99"],
    "blind": ["#AA4499", "#BBAADD", "#774488"],
    "file": ["#997700", "#DDCC77"],
    "human": ["#CC6677", "#661100"],
}
DASHES = {"scripted": (0, (6, 2)), "blind": (0, (2.5, 1.5)), "scrambled": (0, (4, 1.5, 1, 1.5))}
LEGEND_INCHES = 0.5  # that a figure's own size has room for

_drawing = threading.RLock()  # all threads share Matplotlib's settings


def label(arm: DrawnArm) -> str:
    """An arm's name in a figure. A guide that is no model is named as such."""
    return arm.label or named_as(arm.guide, arm_label(arm.name))


def colour(arm: DrawnArm) -> str:
    """An arm's colour, which goes by its guide."""
    return COLOURS[arm.guide][arm.nth % len(COLOURS[arm.guide])]


def line(arm: DrawnArm) -> dict[str, Any]:
    """An arm's colour, dashes and label, as keywords for `Axes.plot`."""
    # The unguided arms are all grey, so their dashes tell them apart.
    dashes = (0, (1 + 3 * arm.nth, 1)) if arm.guide == "none" else DASHES.get(arm.guide, "-")
    return {"color": colour(arm), "linestyle": dashes, "label": label(arm)}


def marks(arm: DrawnArm) -> dict[str, Any]:
    """Keywords that tell apart the lines of a guide that has more arms than colours."""
    shapes = "", *"os^Dv"
    shape = shapes[arm.nth // len(COLOURS[arm.guide]) % len(shapes)]
    return {"marker": shape, "markevery": 0.2, "markersize": 4}


def seeds_in_words(table: pd.DataFrame) -> str:
    """Such as `3 seeds`, from the column `seed`."""
    return count_of_seeds(table["seed"].nunique())


def count_of_seeds(count: int) -> str:
    return "1 seed" if count == 1 else f"{count} seeds"


def grid_of(panels: Sized) -> tuple[int, int]:
    """The rows and columns of a grid that holds these panels."""
    columns = min(len(panels), ARMS_IN_A_ROW)
    return -(-len(panels) // columns), columns


def panels(
    figure: Figure, arms: Sequence[DrawnArm], letters: int
) -> Iterator[tuple[DrawnArm, Axes, bool]]:
    """Each arm with its panel, and whether that starts a row. Titles wrap at `letters`."""
    rows, columns = grid_of(arms)
    for at, arm in enumerate(arms):
        title = textwrap.fill(label(arm), letters)
        yield arm, figure.add_subplot(rows, columns, at + 1, title=title), at % columns == 0


def legend_above(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """One legend for all panels, in as many columns as fit."""
    points = figure.get_figwidth() * 72 / mpl.rcParams["font.size"]
    columns = max(1, min(len(labels), int(points / (0.6 * max(map(len, labels)) + 5))))
    figure.legend(handles, labels, loc="outside upper center", ncols=columns)


def save_note(out: Path, note: str, *, drawn: bool = True) -> None:
    """Add to the caption of a figure or an animation. `drawing` does this by itself.

    Args:
        out: The job's output folder.
        drawn: If not, the report shows the note in place of the picture.
    """
    (out / NOTE).write_text(note, "utf-8")
    if not drawn:
        (out / NOTHING_DRAWN).touch()


@contextmanager
def drawing(
    settings: FigureSettings,
    out: Path,
    size: tuple[float, float],
    numbers: pd.DataFrame,
    note: str,
) -> Iterator[Figure]:
    """A figure to draw on. It is saved as `figure.png` and `.pdf` when the block ends.

    Args:
        out: The job's output folder.
        size: In inches, unless config gives one.
        numbers: What is drawn. They are saved as `figure.csv`.
        note: The rest of its caption, such as what its bands are.
    """
    with _figure(settings, size) as figure:
        yield figure
        for legend in () if settings.size else figure.legends:  # a long one must not squeeze it
            inches = legend.get_window_extent().height / figure.dpi
            figure.set_figheight(figure.get_figheight() + max(0, inches - LEGEND_INCHES))
        save_note(out, note, drawn=bool(figure.axes))
        if not figure.axes:
            points = mpl.rcParams["font.size"]
            letters = int(figure.get_figwidth() * 72 / (0.5 * points))
            figure.supxlabel(textwrap.fill(note, letters), fontsize=0.85 * points, color="#444444")
        _save(figure, out / "figure.png")
        _save(figure, out / "figure.pdf")
    write_table(out / "figure.csv", numbers)


@contextmanager
def drawing_to(path: Path, size: tuple[float, float], caption: str) -> Iterator[Figure]:
    """A figure for a command, outside any experiment.

    Args:
        path: A PNG or PDF file. Beside `gaps.png` goes `gaps.caption.txt`.
        size: In inches.
    """
    with _figure(FigureSettings(arms=()), size) as figure:
        yield figure
        _save(figure, path)
    write_atomic(path.with_suffix(".caption.txt"), f"{caption}\n")


@contextmanager
def _figure(settings: FigureSettings, size: tuple[float, float]) -> Iterator[Figure]:
    rc_params = {
        "font.family": settings.font or FONT,
        "font.size": settings.font_size or FONT_SIZE,
        "axes.titlesize": "medium",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "pdf.fonttype": 42,  # embedded TrueType, which publishers accept
        "text.parse_math": False,  # a label is text, dollar signs and all
    }
    with _drawing, mpl.rc_context():
        mpl.rcdefaults()  # a personal matplotlibrc must not change a result
        mpl.rcParams.update(rc_params)  # type: ignore[arg-type]
        yield Figure(figsize=settings.size or size, layout="constrained")


def _save(figure: Figure, path: Path) -> None:
    content = io.BytesIO()
    if path.suffix.lower() == ".pdf":
        figure.savefig(content, format="pdf", metadata={"CreationDate": None})
    else:
        figure.savefig(content, format="png", dpi=DOTS_PER_INCH)
    write_atomic(path, content.getvalue())
