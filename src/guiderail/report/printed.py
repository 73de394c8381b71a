"""A result as it is printed: each outcome in a sentence, a small table, and what needs heeding."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from guiderail.report import contrasts, findings
from guiderail.report.decisions import Tables
from guiderail.report.diagnosis import GOOD_NEWS
from guiderail.report.display import metric_label, number
from guiderail.report.outcomes import Outcome, Verdict, verdicts_of
from guiderail.report.specs import SummarySpec
from guiderail.report.terms import capitalised


class Block(NamedTuple):
    sentence: str
    table: pd.DataFrame  # of text. It may be empty.


def blocks(spec: SummarySpec, tables: Tables) -> list[Block]:
    """The outcomes over all tasks, those on each, and then the arms that they leave out."""
    found = [Block(text, pd.DataFrame()) for text in _over_all_tasks(spec, tables)]
    verdicts = verdicts_of(spec, tables)
    for verdict in verdicts:
        for outcome in verdict.outcomes:
            sentence = findings.sentence(spec, verdict, outcome)
            found.append(Block(sentence, _gaps(spec, verdict, outcome)))
    if len(others := _other_arms(spec, tables)) or not verdicts:
        opening = (
            "No outcome rests on the other arms."
            if verdicts
            else "{}. {}".format(*findings.NO_VERDICT)
        )
        found.append(Block(opening, others))
    return found


def _over_all_tasks(spec: SummarySpec, tables: Tables) -> Iterator[str]:
    for one in findings.overall(spec, tables):
        place = f" ({one.where})" if one.where else ""
        yield f"Over the tasks as a whole{place}, at {one.seeds} seeds, {one.clause}."


def _gaps(spec: SummarySpec, verdict: Verdict, outcome: Outcome) -> pd.DataFrame:
    rows = [(verdict.label, number(outcome.mean), "", "")]
    for gap in outcome.gaps:
        figures = number(gap.control_mean), findings.gap_in_words([gap])
        rows.append((spec.label_of(gap.control.name), *figures, gap.verdict.replace("_", " ")))
    for name, mean in outcome.references.items():
        rows.append((spec.label_of(name), number(mean), findings.signed(outcome.mean - mean), ""))
    heading = f"Model's gap ({findings.percent(outcome.sureness)} interval)"
    columns = "Arm", capitalised(metric_label(verdict.metric)), heading, "Model is"
    return pd.DataFrame(rows, columns=columns)


def _other_arms(spec: SummarySpec, tables: Tables) -> pd.DataFrame:
    """Each one's mean, and its gap to plain unguided."""
    metric, summary = next(m for m in spec.metrics if m.primary), tables["summary"]
    judged = tables["decisions"]["task"]
    shown = summary["arm"].isin(spec.arms_in_verdicts) & summary["task"].isin(judged)
    means = summary[(summary["metric"] == metric.name) & ~shown]
    compared = tables["verdicts"][tables["verdicts"]["baseline"].map(spec.roles) == "unguided"]
    gaps = compared[["difference", "low", "high"]].to_numpy()
    compared = compared.assign(gap=[findings.signed_range(*gap) for gap in gaps])
    keys = ["task", "backend", "condition", "arm", "metric"]
    rows = means.merge(compared.drop_duplicates(keys)[[*keys, "gap", "verdict"]], how="left")
    view = {
        "Task": rows["task"],
        "Arm": rows["arm"].map(spec.label_of),
        capitalised(metric_label(metric)): rows["mean"].map(number),
        "Gap to unguided (95% interval)": rows["gap"],
        "Arm is": rows["verdict"],
    }
    table = pd.DataFrame(view).dropna(axis=1, how="all").fillna("")
    return table if summary["task"].nunique() > 1 else table.drop(columns="Task", errors="ignore")


def notes(spec: SummarySpec, tables: Tables, results: Path) -> list[str]:
    """Only what applies, a line each."""
    diagnosis, verdicts = tables["diagnosis"], verdicts_of(spec, tables)
    heeded = diagnosis[~diagnosis["finding"].isin(GOOD_NEWS)]
    lines = [*contrasts.of_models(spec, tables), *contrasts.between_models(spec, tables)]
    lines += findings.diagnosis(tables | {"diagnosis": heeded})
    for verdict in verdicts:
        doubts = findings.over_outcomes(verdict, partial(findings.doubts, spec, verdict, results))
        if verdict.guidance["list_price_usd"] or verdict.guidance["unusable_share"]:
            doubts.append(findings.cost(verdict))
        lines += [f"{verdict.label}: {text}" if len(verdicts) > 1 else text for text in doubts]
    return [*lines, *findings.changes_of_design(spec, results)]
