"""Learning curves, for any study: a mean over seeds, with its interval as a band."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter

from guiderail.io.tables import read_table
from guiderail.report import style
from guiderail.report.specs import Work
from guiderail.report.terms import Curves, DrawnArm, FigureSettings, readable
from guiderail.stats.statistics import estimate
from guiderail.stats.terms import Bounds

GROUPS_IN_A_ROW = 3
# With fewer seeds, the wide bands of several arms merge into grey. Each gets a few bars instead.
SEEDS_FOR_BANDS, BARS = 5, 4
POINTS = 50  # on a line at most; more only draw the noise of single tests


def run(job: Work[Curves]) -> None:
    curves = read_table(job.inputs["tables"] / "curves.csv")
    if (task := job.settings.task) is not None:
        curves = curves[curves["task"] == task]
    # A mean over the seeds that happen to report early would flatter an arm.
    seeds = curves.groupby("arm")["seed"].transform("nunique")
    curves = curves[curves.groupby(["arm", "step"])["seed"].transform("nunique") == seeds]
    draw_curves(
        job, curves, job.settings.steps, job.settings.panels, remark=f"{task}. " if task else ""
    )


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
    steps_tested = np.sort(curves["step"].unique())
    window = max(1, -(-len(steps_tested) // POINTS))
    last = np.searchsorted(steps_tested, curves["step"]) // window * window + window - 1
    curves = curves.assign(step=steps_tested[np.minimum(last, len(steps_tested) - 1)])
    curves = curves.groupby(["arm", "seed", "step"], as_index=False)[list(panels)].mean()
    reach = {metric: _bounds_seen(curves[metric]) for metric in panels} | dict(bounds or {})
    rows = [
        (
            arm.name,
            metric,
            step,
            len(seeds),
            *estimate(seeds[metric].to_numpy(float), share=metric in shares, bounds=reach[metric]),
        )
        for arm in job.settings.arms
        for step, seeds in curves[curves["arm"] == arm.name].groupby("step")
        for metric in panels
    ]
    numbers = pd.DataFrame(rows, columns=["arm", "metric", "step", "seeds", "mean", "low", "high"])
    smoothed = f", and over windows of {window} tests" if window > 1 else ""
    arms_by_group = _groups(job.settings, groups or getattr(job.settings, "groups", {}))
    bars = numbers["seeds"].max() < SEEDS_FOR_BANDS and max(map(len, arms_by_group.values())) > 2
    note = f"{remark}Lines are means over {style.seeds_in_words(curves)}{smoothed}. " + (
        f"{'Bars' if bars else 'Bands'} are 95% confidence intervals of the mean (Student's t)."
        if numbers["seeds"].max() > 1
        else "One seed gives no band."
    )
    across = min(len(arms_by_group), GROUPS_IN_A_ROW) if len(arms_by_group) > 1 else len(panels)
    down = -(-len(arms_by_group) * len(panels) // across)
    size = max(5.5, (2.8 if across > 2 else 3.6) * across), 0.5 + 2.3 * down
    with style.drawing(job.settings, job.out, size, numbers, note) as figure:
        for at, ((metric, title), (group, arms)) in enumerate(
            product(panels.items(), arms_by_group.items())
        ):
            first = figure.axes[at - at % len(arms_by_group)] if at % len(arms_by_group) else None
            ax = figure.add_subplot(down, across, at + 1, title=readable(group), sharey=first)
            for nth, arm in enumerate(arms):
                curve = numbers[(numbers["arm"] == arm.name) & (numbers["metric"] == metric)]
                curve = curve[["step", "mean", "low", "high"]].astype(float)
                if bars:
                    every = max(len(arms), len(curve) // BARS)
                    some = curve[(len(curve) - 1 - np.arange(len(curve))) % every == nth]
                    ax.vlines(some["step"], some["low"], some["high"], style.colour(arm), lw=0.8)
                else:
                    band = curve["step"], curve["low"], curve["high"]
                    ax.fill_between(*band, color=style.colour(arm), alpha=0.15, lw=0)
                ax.plot(curve["step"], curve["mean"], linewidth=1.4, **style.line(arm))
            ax.set(xlabel=steps, ylabel=title, xlim=(0, None))
            if limits and metric in limits:  # to set none would still freeze a shared axis
                ax.set_ylim(*limits[metric])
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))
            ax.grid(axis="y", color="#e5e5e5", linewidth=0.6)
        keys = {str(line.get_label()): line for ax in figure.axes for line in ax.lines}
        style.legend_above(figure, list(keys.values()), list(keys))


def _bounds_seen(values: "pd.Series[float]") -> Bounds:
    low, high = values.min(), values.max()
    return 0 if low >= 0 else None, 0 if high <= 0 else 1 if low >= 0 and high <= 1 else None


def _groups(
    settings: FigureSettings, named: Mapping[str, Sequence[str]]
) -> dict[str, list[DrawnArm]]:
    """A group's title is left out of its arms' labels, and arms of one label look alike in all."""
    groups, labels = defaultdict(list), defaultdict[str, list[str]](list)
    for (title, names), arm in product(named.items(), settings.arms):
        if arm.name in names:
            label = re.sub(rf",? {re.escape(readable(title))}\b", "", style.label(arm), count=1)
            if label not in labels[arm.guide]:
                labels[arm.guide].append(label)
            changes = {"label": label, "nth": labels[arm.guide].index(label)}
            groups[title].append(arm.model_copy(update=changes))
    return groups or {"": list(settings.arms)}
