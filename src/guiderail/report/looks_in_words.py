"""The report's sentences on looks, on the seeds that a verdict still needs, and on all tasks."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from guiderail.io.files import read_json
from guiderail.report.display import number
from guiderail.report.specs import DESIGNS, ArmSpec, SummarySpec
from guiderail.stats.design import ENOUGH_SEEDS, Design
from guiderail.stats.power import MOST_SEEDS

UNITS = ("hours", 3600), ("minutes", 60), ("seconds", 1)


def of_decision(
    spec: SummarySpec, decision: Mapping[Hashable, Any], arms: Sequence[ArmSpec], results: Path
) -> Iterator[str]:
    """`arms` are the model's and its controls."""
    seeds, needed, margin = decision["seeds"], decision["seeds_to_decide"], decision["margin"]
    if pd.notna(margin):
        yield f"The margin is {margin:g}."
    if seeds < ENOUGH_SEEDS:
        yield f"With fewer than {ENOUGH_SEEDS} seeds this is a first look, which may mislead."
    if decision["outcome"] != "not_shown":
        yield from [f"The look at {seeds} seeds decided it."] * (len(spec.design.looks) > 1)
    elif pd.notna(needed):
        used = sum(_cpu_seconds(arm, decision["task"], results) for arm in arms)
        more = f", and take {_time(used * (needed / seeds - 1))} more" if used else ""
        yield f"At these gaps and spreads, about {needed:.0f} seeds an arm would decide it{more}."
    elif seeds < 2:
        yield "One seed cannot tell how many would decide it."
    else:
        cure = "A wider" if pd.notna(margin) else "A"
        yield (
            f"At these gaps and spreads, even {MOST_SEEDS:,} seeds would not show that it helped. "
            f"{cure} `margin` lets a run show that any gain is small, where the seeds differ."
        )


def _cpu_seconds(arm: ArmSpec, task: str, results: Path) -> float:
    total = 0.0
    for stage in (stage for stage, tasks in arm.seeded.items() if task in tasks or not tasks):
        made = read_json(results / stage / "provenance.json")
        total += sum(run["cpu_seconds"] for run in made["runs"].values()) or made["cpu_seconds"]
    return total


def _time(seconds: float) -> str:
    unit, size = next((u, s) for u, s in UNITS if seconds >= 2 * s or s == 1)
    return f"{max(2, float(f'{seconds / size:.2g}')):,.0f} CPU-{unit}"


def of_all_tasks(rows: pd.DataFrame) -> Iterator[str]:
    """From one arm's rows of `overall.csv`."""
    for row in rows.to_dict("records"):
        chance = (f"{row[f'improvement{end}']:.0%}" for end in ("", "_low", "_high"))
        gap = (number(row[f"iqm_{end}"]) for end in ("difference", "low", "high"))
        yield (
            f"On {row['tasks']} tasks with {row['seeds']} seeds each, a run of {row['arm']} beats "
            f"one of {row['baseline']} with a chance of {_ranged(*chance)}. Their interquartile "
            f"means, on a scale of 0 to 1, are {number(row['iqm'])} and "
            f"{number(row['baseline_iqm'])}, which differ by {_ranged(*gap)}."
        )


def _ranged(value: str, low: str, high: str) -> str:
    return f"{value} ({low} to {high})"


def of_design(spec: SummarySpec, results: Path) -> Iterator[str]:
    path = results / spec.study / "summary" / DESIGNS
    *earlier, _ = map(Design.model_validate, read_json(path)) if path.exists() else [None]
    if earlier:
        before = "; then ".join(design.in_words for design in earlier if design)
        yield (
            "The looks or the margin were changed after results had been seen, so the stated error "
            f"rates may not hold. It had {before}. It now has {spec.design.in_words}."
        )
    elif spec.design.is_planned:
        yield f"The study has {spec.design.in_words}."
