"""The report's sentences on looks, on the seeds that a verdict still needs, and on all tasks."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from guiderail.io.files import read_json
from guiderail.report.display import cpu_time, number
from guiderail.report.outcomes import Outcome, Verdict
from guiderail.report.specs import DESIGNS, ArmSpec, SummarySpec
from guiderail.stats.design import ENOUGH_SEEDS, Design
from guiderail.stats.power import MOST_SEEDS


def of_outcome(spec: SummarySpec, outcome: Outcome) -> Iterator[str]:
    if outcome.margin is not None:
        yield f"The margin is {outcome.margin:g}."
    if outcome.seeds < ENOUGH_SEEDS:
        yield f"With fewer than {ENOUGH_SEEDS} seeds this is a first look, which may mislead."
    if outcome.seeds < spec.design.looks[-1] and len(spec.design.looks) > 1:
        yield f"The look at {outcome.seeds} seeds decided it."


def seeds_needed(verdict: Verdict, outcome: Outcome, results: Path) -> Iterator[str]:
    if (needed := outcome.seeds_to_decide) is not None:
        arms = verdict.arm, *(gap.control for gap in outcome.gaps)
        used = sum(_cpu_seconds(arm, outcome.task, results) for arm in arms)
        more = f", and take {cpu_time(used * (needed / outcome.seeds - 1))} more" if used else ""
        yield f"At these gaps and spreads, about {needed:.0f} seeds an arm would decide it{more}."
    elif outcome.answer == "not_shown":
        cure = "A" if outcome.margin is None else "A wider"
        yield (
            f"At these gaps and spreads, even {MOST_SEEDS:,} seeds would not show that it helped. "
            f"{cure} `margin` can show that any gain is small."
        )


def _cpu_seconds(arm: ArmSpec, task: str, results: Path) -> float:
    total = 0.0
    for stage in (stage for stage, tasks in arm.seeded.items() if task in tasks or not tasks):
        made = read_json(results / stage / "provenance.json")
        total += sum(run["cpu_seconds"] for run in made["runs"].values()) or made["cpu_seconds"]
    return total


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
    if changes := list(changes_of_design(spec, results)):
        yield from changes
    elif spec.design.is_planned:
        yield f"The study has {spec.design.in_words}."


def changes_of_design(spec: SummarySpec, results: Path) -> Iterator[str]:
    path = results / spec.study / "summary" / DESIGNS
    *earlier, _ = map(Design.model_validate, read_json(path)) if path.exists() else [None]
    if earlier:
        before = "; then ".join(design.in_words for design in earlier if design)
        yield (
            "The looks or the margin were changed after results had been seen, so the stated error "
            f"rates may not hold. It had {before}. It now has {spec.design.in_words}."
        )
