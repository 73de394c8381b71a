"""Learning curves, for any study: a mean over seeds, with its interval as a band."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from guiderail.io.tables import read_table
from guiderail.report import style
from guiderail.report.specs import Work
from guiderail.report.terms import TWINS, Curves, DrawnArm, FigureSettings, readable
from guiderail.stats.statistics import estimate
from guiderail.stats.terms import Bounds

GROUPS_IN_A_ROW, TASKS_IN_A_ROW = 3, 4
MAX_LINES = 7  # whose bands can be told apart in one panel
# With fewer seeds, the wide bands of several arms merge into grey. Each gets a few bars instead.
SEEDS_FOR_BANDS, BARS = 5, 4
POINTS = 50  # on a line at most; more only draw the noise of single tests


def run(job: Work[Curves]) -> None:
    curves = _read(job)
    if (task := job.settings.task) is not None:
        curves = curves[curves["task"] == task]
    draw_curves(
        job, curves, job.settings.steps, job.settings.panels, remark=f"{task}. " if task else ""
    )


def by_task(job: Work[Curves]) -> None:
    """A panel for each task, with every arm."""
    settings, curves = job.settings, _read(job)
    ((metric, title),) = settings.panels.items()
    tasks = {
        str(task): _numbers(settings.arms, rows, [metric])[0].assign(task=task)
        for task, rows in curves.groupby("task", sort=False)
    }
    numbers = pd.concat(tasks.values())
    bars, note = _spread(numbers, len(settings.arms))
    across = min(len(tasks), TASKS_IN_A_ROW)
    down = -(-len(tasks) // across)
    size = max(5.5, 2.4 * across), 0.5 + 2.2 * down
    note = f"Lines are smoothed means over {style.seeds_in_words(curves)}. {note}"
    with style.drawing(settings, job.out, size, numbers, note) as figure:
        for at, (task, rows) in enumerate(tasks.items()):
            ax = figure.add_subplot(down, across, at + 1, title=textwrap.fill(task, 28))
            _draw_lines(ax, settings.arms, rows, bars)
            ax.set(xlabel=settings.steps, ylabel="" if at % across else title)
        _legend(figure)


def _read(job: Work[Curves]) -> pd.DataFrame:
    """A mean over the seeds that happen to report early would flatter an arm."""
    curves = read_table(job.inputs["tables"] / "curves.csv")
    seeds = curves.groupby(["task", "arm"])["seed"].transform("nunique")
    return curves[curves.groupby(["task", "arm", "step"])["seed"].transform("nunique") == seeds]


def draw_curves(
    job: Work[FigureSettings],
    curves: pd.DataFrame,
    steps: str,
    panels: Mapping[str, str],
    limits: Mapping[str, tuple[float, float | None]] | None = None,
    remark: str = "",
    shares: Collection[str] = (),
    bounds: Mapping[str, Bounds] | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Draw and save learning curves: each arm's mean over seeds, with its 95% interval.

    Args:
        job: Of a figure stage.
        curves: With `arm`, `seed`, `step` and a column for each panel.
        steps: What `step` counts.
        panels: A title for each column that is drawn.
        limits: The bottom and top of a panel, by column.
        remark: Goes before the note under the figure.
        shares: The columns that lie from 0 to 1, as their bands then do.
        bounds: The least and the most that a band may reach, by column. By default it passes
            neither 0 nor 1 unless some run does.
        groups: Arms that get a panel of their own, by its title.
    """
    numbers, window = _numbers(job.settings.arms, curves, list(panels), shares, bounds)
    smoothed = f", and over windows of {window} tests" if window > 1 else ""
    named = groups or getattr(job.settings, "groups", {})
    arms_by_group = _groups(job.settings.arms, named)
    bars, spread = _spread(numbers, max(map(len, arms_by_group.values())))
    note = f"{remark}Lines are means over {style.seeds_in_words(curves)}{smoothed}. {spread}"
    across = min(len(arms_by_group), GROUPS_IN_A_ROW) if len(arms_by_group) > 1 else len(panels)
    down = -(-len(arms_by_group) * len(panels) // across)
    size = max(5.5, (2.8 if across > 2 else 3.6) * across), 0.5 + 2.3 * down
    with style.drawing(job.settings, job.out, size, numbers, note) as figure:
        for at, ((metric, title), (group, arms)) in enumerate(
            product(panels.items(), arms_by_group.items())
        ):
            first = figure.axes[at - at % len(arms_by_group)] if at % len(arms_by_group) else None
            name = textwrap.fill(readable(group), 36)
            ax = figure.add_subplot(down, across, at + 1, title=name, sharey=first)
            _draw_lines(ax, arms, numbers[numbers["metric"] == metric], bars)
            ax.set(xlabel=steps, ylabel=title)
            if limits and metric in limits:  # to set none would still freeze a shared axis
                ax.set_ylim(*limits[metric])
        _legend(figure)


def _numbers(
    arms: Sequence[DrawnArm],
    curves: pd.DataFrame,
    metrics: list[str],
    shares: Collection[str] = (),
    bounds: Mapping[str, Bounds] | None = None,
) -> tuple[pd.DataFrame, int]:
    """The points to draw, and how many tests each is a mean of."""
    steps_tested = np.sort(curves["step"].unique())
    window = max(1, -(-len(steps_tested) // POINTS))
    last = np.searchsorted(steps_tested, curves["step"]) // window * window + window - 1
    curves = curves.assign(step=steps_tested[np.minimum(last, len(steps_tested) - 1)])
    curves = curves.groupby(["arm", "seed", "step"], as_index=False)[metrics].mean()
    reach = {metric: _bounds_seen(curves[metric]) for metric in metrics} | dict(bounds or {})
    rows = [
        (
            arm.name,
            metric,
            step,
            len(seeds),
            *estimate(seeds[metric].to_numpy(float), share=metric in shares, bounds=reach[metric]),
        )
        for arm in arms
        for step, seeds in curves[curves["arm"] == arm.name].groupby("step")
        for metric in metrics
    ]
    columns = ["arm", "metric", "step", "seeds", "mean", "low", "high"]
    return pd.DataFrame(rows, columns=columns), window


def _spread(numbers: pd.DataFrame, lines: int) -> tuple[bool, str]:
    """Whether a panel with so many lines gets bars in place of bands, and a sentence on them."""
    seeds = numbers["seeds"].max()
    bars = lines > (2 if seeds < SEEDS_FOR_BANDS else MAX_LINES)
    words = f"{'Bars' if bars else 'Bands'} are 95% confidence intervals of the mean (Student's t)."
    return bars, words if seeds > 1 else "One seed gives no band."


def _draw_lines(ax: Axes, arms: Sequence[DrawnArm], numbers: pd.DataFrame, bars: bool) -> None:
    for nth, arm in enumerate(arms):
        curve = numbers.loc[numbers["arm"] == arm.name, ["step", "mean", "low", "high"]]
        curve = curve.astype(float)
        if bars:
            every = max(len(arms), len(curve) // BARS)
            some = curve[(len(curve) - 1 - np.arange(len(curve))) % every == nth]
            ax.vlines(some["step"], some["low"], some["high"], style.colour(arm), lw=0.8)
        else:
            band = curve["step"], curve["low"], curve["high"]
            ax.fill_between(*band, color=style.colour(arm), alpha=0.15, lw=0)
        ax.plot(curve["step"], curve["mean"], linewidth=1.4, **style.line(arm), **style.marks(arm))
    ax.set_xlim(0, None)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.grid(axis="y", color="#e5e5e5", linewidth=0.6)


def _legend(figure: Figure) -> None:
    keys = {str(line.get_label()): line for ax in figure.axes for line in ax.lines}
    style.legend_above(figure, list(keys.values()), list(keys))


def _bounds_seen(values: "pd.Series[float]") -> Bounds:
    low, high = values.min(), values.max()
    return 0 if low >= 0 else None, 0 if high <= 0 else 1 if low >= 0 and high <= 1 else None


def _groups(
    arms: Sequence[DrawnArm], named: Mapping[str, Sequence[str]]
) -> dict[str, list[DrawnArm]]:
    """A group's title is left out of its arms' labels, and arms of one label look alike in all."""
    whole = {title: [arm for arm in arms if arm.name in names] for title, names in named.items()}
    parts = (_uncrowded(*group) for group in (whole or {"": list(arms)}).items())
    found = {title: own for part in parts for title, own in part.items() if own}
    if len(found) < 2:
        return {"": list(arms)}
    groups, labels = defaultdict(list), defaultdict[str, list[str]](list)
    for title, arm in ((title, arm) for title, own in found.items() for arm in own):
        label = re.sub(rf",? {re.escape(readable(title))}\b", "", style.label(arm), count=1)
        if label not in labels[arm.guide]:
            labels[arm.guide].append(label)
        changes = {"label": label, "nth": labels[arm.guide].index(label)}
        groups[title].append(arm.model_copy(update=changes))
    return groups


def _uncrowded(title: str, arms: list[DrawnArm]) -> dict[str, list[DrawnArm]]:
    """With too many lines, each model arm gets a panel, with its own controls and those of all."""
    ends = {arm.name: re.sub(rf"^{arm.guide}_", "", arm.name) for arm in arms}
    ends |= {arm.name: "model" for arm in arms if arm.name in TWINS}
    titles = [ends[arm.name] for arm in arms if arm.guide == "model"]
    if len(arms) <= MAX_LINES or len(titles) < 2:
        return {title: arms}
    return {
        end: [arm for arm in arms if ends[arm.name] == end or ends[arm.name] not in titles]
        for end in titles
    }
