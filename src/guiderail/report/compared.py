"""What `guiderail compare` found, for people: as a table to read, and as a figure."""

import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from guiderail.errors import GuiderailError
from guiderail.report import contrasts, display, findings
from guiderail.report.terms import DrawnArm
from guiderail.stats.comparing import VALUE, Compared
from guiderail.stats.design import ENOUGH_SEEDS
from guiderail.stats.looks import ARM, verdict_table
from guiderail.stats.power import MOST_SEEDS, seeds_to_decide
from guiderail.stats.statistics import ALPHA, Sample, estimate
from guiderail.stats.verdicts import Setting

FORMATS = (".png", ".pdf")
MAX_ROWS = 120  # of a figure


def _with_samples(compared: Compared, table: pd.DataFrame) -> Iterator[tuple[Any, Sample, Sample]]:
    """Each verdict with the seeds that it rests on: the arm's, and the baseline's."""
    looks = {(one.setting, one.arm): one.look for one in compared.decisions}
    samples = cache(compared.samples)
    for row in table.to_dict("records"):
        setting = Setting(*(row[field] for field in Setting._fields))
        arms = samples(looks.get((setting, row["arm"]), float("inf")))[setting]
        yield row, arms[row["arm"], VALUE], arms[row["baseline"], VALUE]


def _fields(table: pd.DataFrame) -> list[str]:
    return [field for field in Setting._fields if table[field].nunique() > 1]


def in_words(compared: Compared, threshold: float | None = None) -> str:
    analysis, metric = compared.analysis, compared.metric
    table = verdict_table(compared.decisions, compared.samples(), analysis)
    levels = {(*one.setting, one.arm): one.level for one in compared.decisions}
    cells = []
    for row, arm, baseline in _with_samples(compared, table):
        verdict = _verdict(row)
        if row["verdict"] == "unclear" and row["p_adjusted"] >= ALPHA and row["seeds"] > 1:
            level = levels.get(tuple(row[key] for key in ARM), ALPHA)
            needed = seeds_to_decide(arm, [baseline], metric, level, analysis.design.margin)
            seeds = f"about {needed}" if needed else f"over {MOST_SEEDS:,}"
            verdict += f"; {seeds} seeds would decide"
        cells.append((*map(display.number, (arm.mean(), baseline.mean())), verdict))
    means, baselines, verdicts = zip(*cells, strict=True)
    against = {"against": table["baseline"]} if table["baseline"].nunique() > 1 else {}
    view = table[[*_fields(table), "arm"]].assign(
        **against,
        seeds=table["seeds"],
        mean=means,
        baseline=baselines,
        difference=display.with_interval(table, "difference"),
        p=table["p_adjusted"].map(display.p_value),
        verdict=verdicts,
    )
    lines = [
        *_outcomes(compared),
        _heading(compared, bool(against)),
        "",
        display.left_aligned(view),
    ]
    for row in (overall := compared.overall).to_dict("records"):
        where = "".join(f", {row[f]}" for f in ("backend", "condition") if overall[f].nunique() > 1)
        who = row["arm"] + (f" against {row['baseline']}" if against else "")
        lines += ["", f"{who} over the tasks as a whole{where}: {_verdict(row)}."]
        lines += [textwrap.fill(text, 100) for text in findings.of_all_tasks(pd.DataFrame([row]))]
    if compared.curves is not None and len(rows := compared.speedups(threshold)):
        lines += ["", *contrasts.speedups(rows, _fields(table), str, metric.meaning)]
        for _, row in (
            rows[rows["baseline_rising"]].drop_duplicates([*Setting._fields, "baseline"]).iterrows()
        ):
            place = "".join(f" on {row[field]}" for field in _fields(table))
            lines.append(f"{row['baseline']} is still improving at its last step{place}.")
    return "\n".join(lines)


def _outcomes(compared: Compared) -> Iterator[str]:
    if not compared.has_controls:
        return
    fields, roles = _fields(compared.verdicts), compared.analysis.role_of
    for one in compared.decisions:
        place = ", ".join(getattr(one.setting, field) for field in fields)
        (outcome, _, control), luck = one.ruling, one.luck.of_scores
        clause = findings.outcome_in_words(outcome, one.arm, luck, control, roles[control])
        yield f"{f'On {place}, at' if place else 'At'} {one.seeds} seeds, {clause}."
    yield ""


def _verdict(row: Any) -> str:
    words = display.VERDICTS.get(row["verdict"], row["verdict"])
    if row["verdict"] not in ("better", "worse") and row.get("p_adjusted", 1) < ALPHA:
        words = display.WITHHELD
    return f"{words} (a first look)" if row["seeds"] < ENOUGH_SEEDS else words


def _heading(compared: Compared, several_baselines: bool = False) -> str:
    against = "" if several_baselines else f" against {compared.baseline}"
    metric, design = compared.metric, compared.analysis.design
    intervals = "95% intervals"
    if levels := sorted({1 - one.level for one in compared.decisions}):
        ends = dict.fromkeys(f"{100 * level:.3g}%" for level in (levels[0], levels[-1]))
        intervals = f"{' to '.join(ends)} intervals"
    return (
        f"{metric.meaning}{against} "
        f"({'lower' if metric.lower_is_better else 'higher'} is better), with "
        f"{f'{design.in_words}, and ' if design.is_planned else ''}{intervals}."
    )


def draw(compared: Compared, path: Path) -> None:
    """A row of two panels for each task: every seed's score, and each gap with its interval."""
    from guiderail.report import style  # Matplotlib takes half a second to import

    if path.suffix.lower() not in FORMATS:
        raise GuiderailError(f"{path}: a figure's name should end in {' or '.join(FORMATS)}")
    tasks: dict[str, list[tuple[Any, Sample, Sample]]] = {}
    fields = _fields(compared.verdicts)
    for found in _with_samples(compared, compared.verdicts.query("baseline == @compared.baseline")):
        tasks.setdefault(", ".join(found[0][field] for field in fields), []).append(found)
    heights = [len(arms) + 1 for arms in tasks.values()]
    if sum(heights) > MAX_ROWS:
        raise GuiderailError(
            f"{path}: would have {sum(heights)} rows, over the limit of {MAX_ROWS}"
        )
    note = f"{_heading(compared)} A dot is a seed, and a bar on the left a mean's 95% interval."
    size = 7.5, 0.2 + sum(0.75 + 0.3 * rows for rows in heights)
    with style.drawing_to(path, size, note) as figure:
        grid = figure.subplots(len(tasks), 2, sharey="row", squeeze=False, height_ratios=heights)
        for (title, arms), (left, right) in zip(tasks.items(), grid, strict=True):
            kinds = [DrawnArm(name="", guide="model", nth=nth) for nth in range(len(arms))]
            colours = [style.COLOURS["none"][0], *map(style.colour, kinds)]
            _draw_task(compared, arms, colours, left, right)
            left.set_title(textwrap.shorten(title, 50), loc="left")


def _draw_task(
    compared: Compared, arms: list[Any], colours: list[str], left: Any, right: Any
) -> None:
    metric, margin, name = compared.metric, compared.analysis.design.margin, compared.baseline
    samples = [
        max((baseline for *_, baseline in arms), key=len),
        *(scores for _, scores, _ in arms),
    ]
    for at, (sample, colour) in enumerate(zip(samples, colours, strict=True)):
        share = bool(((sample >= 0) & (sample <= 1)).all())
        mean, *ends = estimate(sample, yes_or_no=True, share=share)
        left.plot(sample, at + np.linspace(-0.25, 0.25, len(sample)), ".", color=colour, alpha=0.4)
        left.plot(np.array(ends, float), [at, at], "-", [mean], [at], "o", color=colour)
    for at, (row, *_) in enumerate(arms, 1):
        interval = np.array([row["low"], row["high"]], float)
        right.plot(interval, [at, at], "-", [row["difference"]], [at], "o", color=colours[at])
        words = textwrap.fill(_verdict(row), 16)
        right.annotate(words, (1.03, at), xycoords=right.get_yaxis_transform(), va="center")
    right.axvline(0, color=colours[0], linewidth=0.8)
    if margin:
        right.axvline(
            -margin if metric.lower_is_better else margin, color=colours[0], linestyle=":"
        )
    names = [name, *(row["arm"] for row, *_ in arms)]
    labels = [f"{n[:30]} ({len(sample)})" for n, sample in zip(names, samples, strict=True)]
    left.set(xlabel=metric.meaning, ylim=(len(arms) + 0.5, -0.5))
    left.set_yticks(range(len(names)), labels)
    right.set(xlabel=f"difference from {name[:30]}{' (dotted: margin)' if margin else ''}")
