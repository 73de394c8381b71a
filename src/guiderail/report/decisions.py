"""A study's verdicts, and from them a row for each model arm: did it help, or what would tell."""

from collections.abc import Iterable, Mapping

import pandas as pd

from guiderail.report.specs import SummarySpec
from guiderail.stats import looks, verdicts
from guiderail.stats.power import seeds_to_decide
from guiderail.stats.statistics import ALPHA
from guiderail.stats.verdicts import Samples, Setting

CONTROLS = {"none": "unguided", "scrambled": "scrambled"}  # what each is called, by its guide
Tables = dict[str, pd.DataFrame]
COLUMNS = [*looks.ARM, "metric", "seeds", "level", "margin", "outcome", "seeds_to_decide"]


def without_later_seeds(tables: Tables, decided: list[looks.Decision], first: int) -> Tables:
    """A job of several tasks tests them all for as long as one needs it.

    A task with no model arm has nothing to decide, and stops at the `first` look.
    """
    stopped = looks.stopped_at(decided)

    def wanted(table: pd.DataFrame) -> "pd.Series[bool]":
        tasks = zip(table["task"], table["backend"], strict=True)
        return (table["task"] == "") | ~(table["seed"] >= [stopped.get(t, first) for t in tasks])

    return {name: t[wanted(t)] if "seed" in t and len(t) else t for name, t in tables.items()}


def judge(spec: SummarySpec, samples: Samples, decided: list[looks.Decision]) -> pd.DataFrame:
    if not spec.design.is_planned:
        return verdicts.judge(samples, spec.metrics, spec.comparisons)
    others = verdicts.judge(samples, spec.metrics, [c for c in spec.comparisons if not c.primary])
    rows = [*looks.verdict_rows(decided), *others.to_dict("records")]
    return verdicts.as_table(rows, spec.metrics)  # type: ignore[arg-type]


def controlled(
    outcome: looks.Outcome, spec: SummarySpec, baselines: Iterable[str], alike: bool
) -> looks.Outcome:
    """To help, a model must beat both controls, and not give one answer everywhere."""
    guides = {arm.name: arm.guide for arm in spec.arms}
    both = {guides[name] for name in baselines} >= CONTROLS.keys()
    return "not_shown" if outcome == "helped" and (alike or not both) else outcome


def decisions(
    spec: SummarySpec,
    samples: Samples,
    tables: Mapping[str, pd.DataFrame],
    decided: list[looks.Decision],
) -> pd.DataFrame:
    metrics = {metric.name: metric for metric in spec.metrics}
    alike = tables["guidance"].set_index("arm")["alike"]
    planned = {(*decision.setting, decision.arm): decision for decision in decided}
    primary = tables["verdicts"][tables["verdicts"]["primary"].astype(bool)]
    family = primary.groupby(["task", "backend"])["arm"]
    rows = []
    for key, own in primary.groupby(looks.ARM, sort=False):
        *place, arm = map(str, key)
        setting, metric = Setting(*place), metrics[own["metric"].iloc[0]]
        margin, seeds = spec.design.margin_of(setting.task), own["seeds"].min()
        if decision := planned.get((*setting, arm)):
            outcome, level = decision.outcome, decision.level
        else:
            outcome = looks.outcome_of(list(own["verdict"]))
            level = ALPHA / len(family.get_group((setting.task, setting.backend)))
        needed = None
        if outcome == "not_shown":
            mine, *theirs = (samples[setting][a, metric.name] for a in (arm, *own["baseline"]))
            needed = seeds_to_decide(mine, theirs, metric, level, margin)
        outcome = controlled(outcome, spec, own["baseline"], alike[arm])
        rows.append((*key, metric.name, seeds, level, margin, outcome, needed))
    return pd.DataFrame(rows, columns=COLUMNS).astype({"seeds_to_decide": "Int64"})
