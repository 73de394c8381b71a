"""A metric against a swept setting, against fidelity, or arm by arm, for any study."""

import textwrap
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from guiderail.io.tables import read_table
from guiderail.report import style
from guiderail.report.display import SETTING, metric_label, varying
from guiderail.report.specs import Work
from guiderail.report.terms import Axis, DrawnArm, arm_label, named_as, readable

MAX_PANELS = 24
MECHANISM = "mechanism"  # a setting with long labels, whose arms have their guide's one colour
MARKERS = "os^Dv<>P"  # a shape for each line, since each arm on it keeps its own colour
LETTERS = 36  # of upright labels, along the narrowest figure
DODGE = 0.12  # of the gap between two labels, from one line to the next


def run(job: Work[Axis]) -> None:
    axis, tables = job.settings, job.inputs["tables"]
    numbers = _numbers(
        axis, read_table(tables / "summary.csv"), read_table(tables / "guidance.csv")
    )
    placed = numbers.dropna(subset=axis.setting)
    panels = list(placed.groupby(SETTING, sort=False))
    note = f"Means over {style.count_of_seeds(numbers['seeds'].max())}, with 95% intervals."
    if len(panels) > MAX_PANELS:
        note += f" The first {MAX_PANELS} of {len(panels)} settings; the CSV file has all."
    if not panels:
        note = f"No arm here has both a {axis.setting} and a {axis.metric.name}."
    panels = panels[:MAX_PANELS]
    rows, columns = style.grid_of(panels or [None])
    if axis.setting == "arm":  # whose labels need the room
        rows, columns = -(-len(panels) // 2) or 1, min(len(panels), 2) or 1
    wide = 1.8 if axis.setting == MECHANISM else 1
    size = (max(5.5, 2.8 * wide * columns), 2.4 * rows + 0.5)
    if axis.setting == "arm":
        tallest = max((len(points) for _, points in panels), default=1)
        size = 5.5 if columns == 1 else 8.5, 0.3 + rows * (0.7 + 0.28 * tallest)
    with style.drawing(axis, job.out, size, numbers, note) as figure:
        for at, (setting, points) in enumerate(panels, 1):
            title = ", ".join(map(readable, points[varying(placed)].iloc[0]))
            ax = figure.add_subplot(rows, columns, at, title=textwrap.fill(title, 34))
            if axis.setting == "arm":
                _draw_arms(ax, axis, points)
                continue
            _draw(ax, axis, points, LETTERS * wide if wide > 1 else LETTERS // min(columns, 2))
            here = numbers[(numbers[SETTING] == list(setting)).all(axis=1)]
            _draw_controls(ax, axis, here[here["line"] == ""])
        keys = {line.get_label(): line for ax in figure.axes for line in ax.lines}
        if named := [str(name) for name in keys if not str(name).startswith("_")]:
            style.legend_above(figure, [keys[name] for name in named], named)


def _numbers(axis: Axis, summary: pd.DataFrame, guidance: pd.DataFrame) -> pd.DataFrame:
    """The arms on a line, and unguided ones, which lie on none."""
    lines = {arm: series.label for series in axis.series for arm in series.arms}
    marks: dict[Any, Any] = {arm: x for series in axis.series for arm, x in series.arms.items()}
    if axis.setting == "fidelity":
        marks = guidance.set_index("arm").loc[list(marks), "fidelity"].to_dict()
    controls = [arm.name for arm in axis.arms if arm.guide == "none"]
    rows = summary[
        (summary["metric"] == axis.metric.name) & summary["arm"].isin([*lines, *controls])
    ]
    added = {"line": rows["arm"].map(lines).fillna(""), axis.setting: rows["arm"].map(marks)}
    return rows.assign(**added).astype({"low": float, "high": float})


def _draw_arms(ax: Axes, axis: Axis, points: pd.DataFrame) -> None:
    found = points.set_index("line")
    arms = [arm for arm in axis.arms if arm.name in found.index]
    for y, arm in enumerate(arms):
        mean, low, high = found.loc[[arm.name], ["mean", "low", "high"]].to_numpy(float)[0]
        ax.hlines(y, low, high, style.colour(arm), linewidth=1.4)
        ax.plot(mean, y, "o", color=style.colour(arm))
    ax.set_yticks(range(len(arms)), [style.label(arm) for arm in arms])
    ax.set(xlabel=metric_label(axis.metric), ylim=(len(arms) - 0.5, -0.5))
    ax.grid(axis="x", color="#e5e5e5", linewidth=0.6)
    if None not in (limits := axis.metric.limits):
        ax.update_datalim([(limit or 0, 0) for limit in limits])
        ax.autoscale_view()


def _draw(ax: Axes, axis: Axis, points: pd.DataFrame, room: float) -> None:
    arms = {arm.name: arm for arm in axis.arms}
    marks = points[axis.setting]
    named = any(isinstance(mark, str) for mark in marks)
    labels = list(dict.fromkeys(marks))
    lines = list(points.groupby("line", sort=False))
    for at, (label, line) in enumerate(lines):
        shift = DODGE * (at - (len(lines) - 1) / 2)
        places = line[axis.setting].map(labels.index) + shift if named else line[axis.setting]
        line = line.assign(x=places).sort_values("x", kind="stable")
        order = [series.label for series in axis.series].index(str(label))
        shape = MARKERS[order % len(MARKERS)]
        first = arms[line["arm"].iloc[0]]
        line_style = style.line(first)
        line_style.update(label=_line_label(first, str(label)), marker=shape)
        if named:
            line_style["linestyle"] = ""
        ax.plot(line["x"], line["mean"], **line_style)
        for point in line.to_dict("records"):
            colour = style.colour(first if axis.setting == MECHANISM else arms[point["arm"]])
            ax.vlines(point["x"], point["low"], point["high"], colour, linewidth=1.2)
            ax.plot(point["x"], point["mean"], shape, color=colour)
    if named:
        names = [readable(str(name)) for name in labels]
        slanted: dict[str, Any] = {"rotation": 30, "ha": "right"}
        ax.set_xticks(range(len(names)), names, **slanted if len("".join(names)) > room else {})
        ax.set_xlim(-0.5, len(names) - 0.5)
    elif 0 < 20 * marks.min() <= marks.max() and axis.setting != "fidelity":
        ax.set_xscale("log")
        ax.set_xticks(labels, [f"{mark:g}" for mark in labels])
        ax.minorticks_off()
    ax.set(xlabel=readable(axis.setting), ylabel=metric_label(axis.metric))
    ax.grid(axis="y", color="#e5e5e5", linewidth=0.6)


def _line_label(first: DrawnArm, label: str) -> str:
    return named_as(first.guide, arm_label(label))


def _draw_controls(ax: Axes, axis: Axis, rows: pd.DataFrame) -> None:
    arms = {arm.name: arm for arm in axis.arms}
    for row in rows.to_dict("records"):
        arm = arms[row["arm"]]
        ax.axhline(row["mean"], linewidth=1.2, **style.line(arm))
        if not pd.isna(row["low"]):
            ax.axhspan(row["low"], row["high"], color=style.colour(arm), alpha=0.12, lw=0)
