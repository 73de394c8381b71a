"""Sentences that stand beside a verdict: its speed-ups, and which model or prompt did better."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from guiderail.report.decisions import Tables
from guiderail.report.display import metric_label, number, varying
from guiderail.report.findings import signed_range
from guiderail.report.outcomes import where
from guiderail.report.specs import SummarySpec

RIVALS = {"better": "did better than", "worse": "did worse than"}


def _opening(row: Any, fields: list[str]) -> str:
    return f"{where([row[field] for field in fields])}: " if fields else ""


def speedups(
    rows: pd.DataFrame, fields: list[str], label: Callable[[str], str], measure: str = "return"
) -> Iterator[str]:
    """From rows of `speedup.csv`. `fields` tell the settings apart."""
    for row in rows.to_dict("records"):
        arm, baseline = label(row["arm"]), label(row["baseline"])
        late = {arm: row["unreached"], baseline: row["baseline_unreached"]}
        goal = f"{number(row['threshold'])} in {measure}"
        if min(late.values()) >= row["seeds"]:
            yield f"{_opening(row, fields)}No run of {arm} or {baseline} reached {goal}."
            continue
        bound = ("", "at most ", "at least ", "about ")[bool(late[arm]) + 2 * bool(late[baseline])]
        interval = "" if pd.isna(row["low"]) else f" ({row['low']:.2g} to {row['high']:.2g})"
        counts = " and ".join(f"{count} of {name}" for name, count in late.items() if count)
        yield (
            f"{_opening(row, fields)}The speed-up of {arm} over {baseline}, to {goal}, is "
            f"{bound}{row['ratio']:.2g}{interval}."
            + (f" Runs that did not get there count as the budget: {counts}." if counts else "")
        )


def of_models(spec: SummarySpec, tables: Tables) -> list[str]:
    """Each model arm's speed-up over each arm with no guide, if some run of the two arrived."""
    rows = tables["speedup"]
    rows = rows[rows[["unreached", "baseline_unreached"]].min(axis=1) < rows["seeds"]]
    judged = rows["arm"].isin([one.arm for one in spec.comparisons if one.primary])
    rows = rows[judged & (rows["baseline"].map(spec.role_of) == "unguided")]
    return list(speedups(rows, varying(tables["summary"]), spec.label_of))


def between_models(spec: SummarySpec, tables: Tables) -> list[str]:
    rivals = {(one.arm, one.baseline, one.metric) for one in spec.comparisons if one.rival}
    fields = varying(tables["summary"])
    return [
        f"{_opening(row, fields)}'{spec.label_of(row['arm'])}' "
        f"{RIVALS.get(row['verdict'], 'is not shown to differ from')} "
        f"'{spec.label_of(row['baseline'])}'. The gap in "
        f"{metric_label(spec.metric(row['metric']))} is "
        f"{signed_range(row['difference'], row['low'], row['high'])}."
        for row in tables["verdicts"].to_dict("records")
        if (row["arm"], row["baseline"], row["metric"]) in rivals
    ]
