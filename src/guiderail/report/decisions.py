"""A row for each model arm on each task: did it help, or what would tell."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from guiderail.report.specs import StudyAnalysis
from guiderail.stats import looks
from guiderail.stats.power import seeds_to_decide
from guiderail.stats.terms import Answers, Fidelity
from guiderail.stats.verdicts import Samples

Tables = dict[str, pd.DataFrame]
COLUMNS = [
    *(*looks.ARM, "metric", "seeds", "level", "margin", "outcome", "seeds_to_decide"),
    *("luck", "fidelity_luck", "matched_by"),
]


def read_answers(spec: StudyAnalysis, inputs: Mapping[str, Path]) -> looks.AnswersByTask:
    """From the guidance stages of the model arms. Where a task has several, all must agree."""
    found = defaultdict[tuple[str, str], list[Fidelity]](list)
    for arm, stages in spec.guidance.items():
        for stage, tasks in stages.items():
            fidelities = [Fidelity.read(path.parent) for path in inputs[stage].rglob(Fidelity.FILE)]
            for task in tasks or [""]:
                found[arm, task] += fidelities
    return {key: _answers(fidelities) for key, fidelities in found.items() if fidelities}


def _answers(found: list[Fidelity]) -> Answers:
    lucks = [one.luck for one in found if one.luck is not None]
    luck = max(lucks) if len(lucks) == len(found) else None
    return Answers(alike=all(one.alike for one in found), luck=luck)


def without_later_seeds(tables: Tables, decided: list[looks.Decision], first: int) -> Tables:
    """A job of several tasks tests them all for as long as one needs it.

    A task with no model arm has nothing to decide, and stops at the `first` look.
    """
    stopped = looks.stopped_at(decided)

    def wanted(table: pd.DataFrame) -> "pd.Series[bool]":
        tasks = zip(table["task"], table["backend"], strict=True)
        return (table["task"] == "") | ~(table["seed"] >= [stopped.get(t, first) for t in tasks])

    return {name: t[wanted(t)] if "seed" in t and len(t) else t for name, t in tables.items()}


def decisions(spec: StudyAnalysis, samples: Samples, decided: list[looks.Decision]) -> pd.DataFrame:
    rows = []
    for one in decided:
        metric, ruling, margin = one.metric, one.ruling, spec.design.margin_of(one.setting.task)
        needed = None
        if ruling.outcome in ("not_shown", "matched") and not ruling.is_final:
            names = [wanted.baseline for wanted in one.tests]
            arms = one.arm, *sorted(names, key=lambda name: spec.role_of[name] != "unguided")
            model, *controls = (samples[one.setting][arm, metric.name] for arm in arms)
            needed = seeds_to_decide(model, controls, metric, one.level, margin)
        design = metric.name, one.seeds, one.level, margin
        luck = one.luck.of_scores, one.luck.of_fidelity
        rows.append(
            (*one.setting, one.arm, *design, ruling.outcome, needed, *luck, ruling.matched_by)
        )
    kinds: Any = {"seeds_to_decide": "Int64", "luck": "float", "fidelity_luck": "float"}
    return pd.DataFrame(rows, columns=COLUMNS).astype(kinds)
