"""A study's result in plain sentences: did it help, by how much, how sure, at what cost."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from guiderail.report import display, looks_in_words
from guiderail.report.decisions import Tables, controlled
from guiderail.report.display import dollars, number, p_value, varying
from guiderail.report.specs import ArmSpec, SummarySpec
from guiderail.stats import looks, statistics
from guiderail.stats.design import ENOUGH_SEEDS, MIN_SEEDS
from guiderail.stats.statistics import ALPHA, Sample
from guiderail.stats.terms import Metric
from guiderail.stats.verdicts import Setting, seed_means

ANSWERS = {
    "helped": "Yes, {} helped",
    "worse": "No, {} did worse than a control",
    "no_gain": "No, {} gave no gain above the margin",
    "not_shown": "It is not shown that {} helped",
}
NEAR_TOP = 0.01  # of the top value


def model_in_words(arm: ArmSpec) -> str:
    return arm.model + (" (as served at the configured address)" if arm.server else "")


def headlines(spec: SummarySpec, tables: Tables, results: Path) -> dict[str, dict[str, str]]:
    """Each answer that a model arm gets, with the figures behind it in each setting."""
    episodes, place = tables["episodes"], looks.places(tables["episodes"])
    at_look = cache(lambda seeds: seed_means(episodes[place <= seeds], spec.metrics))
    arms = {arm.name: arm for arm in spec.arms}
    metrics = {metric.name: metric for metric in spec.metrics}
    primary = tables["verdicts"][tables["verdicts"]["primary"].astype(bool)]
    comparisons = primary.groupby(looks.ARM)
    found: dict[str, dict[str, str]] = {}
    for decision in tables["decisions"].to_dict("records"):
        setting = Setting(*(decision[field] for field in Setting._fields))
        arm, metric = arms[decision["arm"]], metrics[decision["metric"]]
        rows = comparisons.get_group((*setting, arm.name)).to_dict("records")
        samples = at_look(decision["seeds"] if spec.design.is_planned else place.max())[setting]
        own, level = samples[arm.name, metric.name], decision["level"]
        sureness = 1 - (level if spec.design.is_planned else ALPHA)
        against = [
            _against(row, own, samples[row["baseline"], metric.name], metric, level, sureness)
            for row in rows
        ]
        controls = [arms[row["baseline"]] for row in rows]
        guidance = tables["guidance"].set_index("arm").loc[arm.name]
        where = _where([getattr(setting, field) for field in varying(primary)])
        condition = f", {setting.condition}" * bool(setting.condition)
        details = [
            f"With {model_in_words(arm)}, {metric.meaning} ({metric.name}{condition}) "
            f"{'in' if _counts(own, metric) else 'is'} {_level(own, metric)}, "
            f"{', and '.join(against)}.",
            *_missing_controls(controls),
            *looks_in_words.of_decision(spec, decision, [arm, *controls], results),
            _cost(guidance, primary["task"].nunique()),
        ]
        answer = _answer(spec, arm.name, decision["outcome"], decision["seeds"])
        found.setdefault(answer, {})[where] = " ".join(details)
    return _overall(spec, tables) | found or {
        "No verdict on a model": {"": "That needs a model arm and its controls."}
    }


def _overall(spec: SummarySpec, tables: Tables) -> dict[str, dict[str, str]]:
    arms, alike = {arm.name: arm for arm in spec.arms}, tables["guidance"].set_index("arm")["alike"]
    found: dict[str, dict[str, str]] = {}
    table = tables["overall"]
    for (*_, arm), rows in table.groupby(["backend", "condition", "arm"], sort=False):
        outcome = looks.outcome_of(list(rows["verdict"]))
        outcome = controlled(outcome, spec, rows["baseline"], alike[str(arm)])
        missing = _missing_controls([arms[name] for name in rows["baseline"]])
        answer = _answer(spec, str(arm), outcome, rows["seeds"].min(), " over the tasks as a whole")
        where = _where(
            [rows[f].iloc[0] for f in ("backend", "condition") if table[f].nunique() > 1]
        )
        found.setdefault(answer, {})[where] = " ".join(
            [*looks_in_words.of_all_tasks(rows), *missing]
        )
    return found


def _where(names: Sequence[str]) -> str:
    return " ".join([*names[:1], *(f"({name})" for name in names[1:])])


def _answer(spec: SummarySpec, arm: str, outcome: str, seeds: int, scope: str = "") -> str:
    several = sum(other.guide == "model" for other in spec.arms) > 1
    answer = ANSWERS[outcome].format(f"the model of arm {arm}" if several else "the model")
    return answer + scope + " (a first look)" * int(seeds < ENOUGH_SEEDS)


def _missing_controls(controls: Sequence[ArmSpec]) -> Iterator[str]:
    for guide, name in (("none", "unguided"), ("scrambled", "scrambled")):
        if all(control.guide != guide for control in controls):
            yield f"There is no {name} control."


def _counts(sample: Sample, metric: Metric) -> bool:
    return statistics.counts(metric.yes_or_no, sample)


def _level(sample: Sample, metric: Metric) -> str:
    if _counts(sample, metric):
        return f"{sample.sum():.0f} of {len(sample)} seeds"
    return f"{number(sample.mean())} over {len(sample)} seed{'s' * (len(sample) > 1)}"


def _against(
    row: Any, own: Sample, baseline: Sample, metric: Metric, level: float, sureness: float
) -> str:
    opening = f"against {_level(baseline, metric)} for {row['baseline']}"
    if row["seeds"] < MIN_SEEDS:
        return f"{opening} (no verdict below {MIN_SEEDS} seeds)"
    figures = (
        f"difference {number(row['difference'])}, {100 * sureness:.3g}% interval "
        f"{number(row['low'])} to {number(row['high'])}, adjusted p = {p_value(row['p_adjusted'])}"
    )
    if row["verdict"] != "unclear":
        return f"{opening} ({display.VERDICTS.get(row['verdict'], row['verdict'])}: {figures})"
    gain = statistics.smallest_gain(own, baseline, metric.yes_or_no, metric.lower_is_better, level)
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


def remarks(spec: SummarySpec, tables: Tables, results: Path) -> Iterator[str]:
    """What a reader must know beside the verdict."""
    yield from looks_in_words.of_design(spec, results)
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
