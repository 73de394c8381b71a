"""Learning curves, for any study: a mean over seeds, with its interval as a band."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter

from guiderail.io.tables import read_table
from guiderail.report import style
from guiderail.report.specs import Work
from guiderail.report.terms import Curves, DrawnArm, FigureSettings
from guiderail.stats.statistics import estimate

GROUPS_IN_A_ROW = 3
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
    """
    steps_tested = np.sort(curves["step"].unique())
    window = max(1, -(-len(steps_tested) // POINTS))
    last = np.searchsorted(steps_tested, curves["step"]) // window * window + window - 1
    curves = curves.assign(step=steps_tested[np.minimum(last, len(steps_tested) - 1)])
    curves = curves.groupby(["arm", "seed", "step"], as_index=False)[list(panels)].mean()
    rows = [
        (
            arm.name,
            metric,
            step,
            len(seeds),
            *estimate(seeds[metric].to_numpy(float), share=metric in shares),
        )
        for arm in job.settings.arms
        for step, seeds in curves[curves["arm"] == arm.name].groupby("step")
        for metric in panels
    ]
    numbers = pd.DataFrame(rows, columns=["arm", "metric", "step", "seeds", "mean", "low", "high"])
    smoothed = f", and over windows of {window} tests" if window > 1 else ""
    note = f"{remark}Lines are means over {style.seeds_in_words(curves)}{smoothed}. " + (
        "Bands are 95% confidence intervals of the mean (Student's t)."
        if numbers["seeds"].max() > 1
        else "One seed gives no band."
    )
    groups = _groups(job.settings)
    across = min(len(groups), GROUPS_IN_A_ROW) if len(groups) > 1 else len(panels)
    down = -(-len(groups) * len(panels) // across)
    size = max(5.5, (3.6 if len(groups) == 1 else 2.8) * across), 0.9 + 2.3 * down
    with style.drawing(job.settings, job.out, size, numbers, note) as figure:
        for at, ((metric, title), (group, arms)) in enumerate(
            product(panels.items(), groups.items())
        ):
            first = figure.axes[at - at % len(groups)] if at % len(groups) else None
            ax = figure.add_subplot(down, across, at + 1, title=group, sharey=first)
            for arm in arms:
                curve = numbers[(numbers["arm"] == arm.name) & (numbers["metric"] == metric)]
                curve = curve[["step", "mean", "low", "high"]].astype(float)
                band = curve["step"], curve["low"], curve["high"]
                ax.fill_between(*band, color=style.colour(arm), alpha=0.18, lw=0)
                ax.plot(curve["step"], curve["mean"], linewidth=1.4, **style.line(arm))
            ax.set(xlabel=steps, ylabel=title, xlim=(0, None), ylim=(limits or {}).get(metric))
            ax.xaxis.set_major_formatter(EngFormatter(sep=""))
            ax.grid(axis="y", color="#e5e5e5", linewidth=0.6)
        keys = {str(line.get_label()): line for ax in figure.axes for line in ax.lines}
        style.legend_above(figure, list(keys.values()), list(keys))


def _groups(settings: FigureSettings) -> dict[str, list[DrawnArm]]:
    """A group's title is left out of its arms' names, and arms of one name look alike in all."""
    if not (isinstance(settings, Curves) and settings.groups):
        return {"": list(settings.arms)}
    groups, seen = defaultdict(list), defaultdict[str, list[str]](list)
    for (title, names), arm in product(settings.groups.items(), settings.arms):
        if arm.name in names:
            label = style.label(arm).replace(f"_{title}", "", 1)
            seen[arm.guide] += [label] * (label not in seen[arm.guide])
            look = {"label": label, "nth": seen[arm.guide].index(label)}
            groups[title].append(arm.model_copy(update=look))
    return groups
