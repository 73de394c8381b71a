"""A study's result in plain sentences: did it help, by how much, how sure, at what cost."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from guiderail.report.display import SETTING, dollars, number, p_value, varying
from guiderail.report.specs import ArmSpec, SummarySpec
from guiderail.stats import statistics
from guiderail.stats.statistics import ALPHA, MIN_SEEDS, Sample
from guiderail.stats.terms import Metric
from guiderail.stats.verdicts import Setting, seed_means

Tables = dict[str, pd.DataFrame]
Verdicts = list[tuple[Any, str]]  # against each control, with its kind of guide
NEAR_TOP = 0.01  # of the top value


def model_in_words(arm: ArmSpec) -> str:
    return arm.model + (" (as served at the configured address)" if arm.server else "")


def headlines(spec: SummarySpec, tables: Tables) -> dict[str, dict[str, str]]:
    """Each answer that a model arm gets, with the figures behind it in each setting."""
    samples = seed_means(tables["episodes"], spec.metrics)
    arms = {arm.name: arm for arm in spec.arms}
    metrics = {metric.name: metric for metric in spec.metrics}
    primary = tables["verdicts"][tables["verdicts"]["primary"].astype(bool)]
    found: dict[str, dict[str, str]] = {}
    for _, group in primary.groupby([*SETTING, "arm"], sort=False):
        rows = group.to_dict("records")
        setting = Setting(*(rows[0][field] for field in Setting._fields))
        arm, metric = arms[rows[0]["arm"]], metrics[rows[0]["metric"]]
        family = ((primary["task"] == setting.task) & (primary["backend"] == setting.backend)).sum()
        own = samples[setting][arm.name, metric.name]
        against = [
            _against(row, own, samples[setting][row["baseline"], metric.name], metric, family)
            for row in rows
        ]
        verdicts = [(arms[row["baseline"]].guide, row["verdict"]) for row in rows]
        guidance = tables["guidance"].set_index("arm").loc[arm.name]
        where = _where([getattr(setting, field) for field in varying(primary)])
        condition = f", {setting.condition}" * bool(setting.condition)
        details = [
            f"With {model_in_words(arm)}, {metric.meaning} ({metric.name}{condition}) "
            f"{'in' if _counts(own, metric) else 'is'} {_level(own, metric)}, "
            f"{', and '.join(against)}.",
            *_missing_controls(verdicts),
            _cost(guidance, primary["task"].nunique()),
        ]
        several = sum(other.guide == "model" for other in spec.arms) > 1
        who = f"the model of arm {arm.name}" if several else "the model"
        found.setdefault(_answer(verdicts, who, bool(guidance["alike"])), {})[where] = " ".join(
            details
        )
    return found or {"No verdict on a model": {"": "That needs a model arm and its controls."}}


def _where(names: Sequence[str]) -> str:
    return " ".join([*names[:1], *(f"({name})" for name in names[1:])])


def _answer(verdicts: Verdicts, who: str, alike: bool) -> str:
    """A model that gives one answer everywhere has read nothing, whatever its scores."""
    controls, outcomes = map(set, zip(*verdicts, strict=True))
    if controls >= {"none", "scrambled"} and outcomes == {"better"} and not alike:
        return f"Yes, {who} helped"
    if "worse" in outcomes:
        return f"No, {who} did worse than a control"
    return f"It is not shown that {who} helped"


def _missing_controls(verdicts: Verdicts) -> Iterator[str]:
    for guide, name in (("none", "unguided"), ("scrambled", "scrambled")):
        if guide not in dict(verdicts):
            yield f"There is no {name} control."


def _counts(sample: Sample, metric: Metric) -> bool:
    return metric.yes_or_no and statistics.is_yes_or_no(sample)


def _level(sample: Sample, metric: Metric) -> str:
    if _counts(sample, metric):
        return f"{sample.sum():.0f} of {len(sample)} seeds"
    return f"{number(sample.mean())} over {len(sample)} seed{'s' * (len(sample) > 1)}"


def _against(row: Any, own: Sample, baseline: Sample, metric: Metric, family: int) -> str:
    opening = f"against {_level(baseline, metric)} for {row['baseline']}"
    if row["seeds"] < MIN_SEEDS:
        return f"{opening} (no verdict below {MIN_SEEDS} seeds)"
    figures = (
        f"difference {number(row['difference'])}, 95% interval {number(row['low'])} to "
        f"{number(row['high'])}, adjusted p = {p_value(row['p_adjusted'])}"
    )
    if row["verdict"] != "unclear":
        return f"{opening} ({row['verdict']}: {figures})"
    gain = statistics.smallest_gain(
        own, baseline, metric.yes_or_no, metric.lower_is_better, ALPHA / family
    )
    power = "no gain" if gain is None else f"a gain of {number(gain)} or more"
    return f"{opening} (not shown: {figures}; this run could have found {power})"


def _cost(guidance: Any, tasks: int) -> str:
    tokens = guidance["input_tokens"] + guidance["output_tokens"]
    unusable = guidance["unusable_share"]
    return (
        f"{'It' if tasks == 1 else 'Over all tasks, it'} cost {guidance['calls']:,} calls, "
        f"{tokens:,} tokens and "
        f"{dollars(guidance['list_price_usd'])} at list price."
    ) + (f" {unusable:.0%} of its answers were unusable." if unusable else "")


def remarks(spec: SummarySpec, tables: Tables) -> Iterator[str]:
    """What a reader must know beside the verdict."""
    summary = tables["summary"]
    for metric in spec.metrics:
        if metric.top is not None:
            rows = summary[summary["metric"] == metric.name]
            short = rows[(rows["mean"] - metric.top).abs() > NEAR_TOP * abs(metric.top)]
            top = f"the top {metric.name} of {metric.top:g}"
            if short.empty:
                worst = rows["mean"].max() if metric.lower_is_better else rows["mean"].min()
                nearly = f", to within 1% (the worst mean is {worst:.4g})" * int(
                    worst != metric.top
                )
                yield f"Every arm reaches {top}{nearly}, with or without a guide."
            else:
                yield f"Short of {top}: {', '.join(short['arm'].unique())}."
    for arm in tables["guidance"].query("alike and guide == 'model'")["arm"]:
        yield (
            f"The answers for arm {arm} are so alike that scrambling them changes nothing, so it "
            "cannot be said to have helped."
        )
    if scripted := [arm.name for arm in spec.arms if arm.guide == "scripted"]:
        yield f"Guided by a scripted rule, and by no model: {', '.join(scripted)}."


def diagnosis(tables: Tables) -> list[str]:
    """Each finding once, after the tasks that it holds for."""
    rows, fields = tables["diagnosis"], [f for f in varying(tables["summary"]) if f != "condition"]
    lines = []
    for text, places in rows.groupby("text", sort=False):
        names = ", ".join(map(_where, places[fields].to_numpy().tolist()))
        lines.append(f"{names}: {text}" if fields else str(text))
    return lines
