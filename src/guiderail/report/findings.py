"""A study's result in plain sentences: did it help, by how much, how sure, at what cost."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from guiderail.report import display, looks_in_words
from guiderail.report.decisions import CONTROLS, Tables, controlled
from guiderail.report.display import dollars, metric_label, number, p_value, varying
from guiderail.report.outcomes import ANSWERS, Gap, Outcome, Verdict, verdicts_of, where
from guiderail.report.specs import ArmSpec, SummarySpec
from guiderail.report.terms import capitalised
from guiderail.stats import looks
from guiderail.stats.design import ENOUGH_SEEDS, MIN_SEEDS

SENTENCES = {
    "helped": "Yes, {} helped",
    "worse": "No, {} did worse than a control",
    "no_gain": "No, {} gave no gain above the margin",
    "not_shown": "It is not shown that {} helped",
}
NO_VERDICT = "No verdict on a model", "That needs a model arm and its controls."
NEAR_TOP = 0.01  # of the top value


def model_in_words(arm: ArmSpec) -> str:
    return arm.model + (" (as served at the configured address)" if arm.server else "")


def signed(value: float) -> str:
    return "+" * (value > 0) + number(value)


def gap_in_words(gaps: Sequence[Gap]) -> str:
    """One with its interval, or the range of several."""
    if len(gaps) > 1:
        differences = [gap.difference for gap in gaps]
        return f"{signed(min(differences))} to {signed(max(differences))} by task"
    (gap,) = gaps
    if gap.low is None or gap.high is None:
        return signed(gap.difference)
    return f"{signed(gap.difference)} ({number(gap.low)} to {number(gap.high)})"


def scope(verdict: Verdict) -> str:
    """What follows the answer, for an arm with several tasks."""
    (_, count), *others = verdict.tally
    if not others:
        return f"on all {count} tasks" * (count > 1)
    rest = "".join(f"; {ANSWERS[answer].lower()} on {some}" for answer, some in others)
    return f"on {count} of {len(verdict.outcomes)} tasks{rest}"


def control_names(spec: SummarySpec, verdict: Verdict) -> dict[str, str]:
    """By the kind of control, unless there are two of a kind."""
    guides = {name: gaps[0].control.guide for name, gaps in verdict.by_control.items()}
    return {
        name: CONTROLS[guide]
        if guide in CONTROLS and [*guides.values()].count(guide) == 1
        else spec.label_of(name)
        for name, guide in guides.items()
    }


def in_brief(spec: SummarySpec, tables: Tables) -> Iterator[str]:
    """For a terminal: two lines for each model arm."""
    verdicts = verdicts_of(spec, tables)
    for verdict in verdicts:
        names = control_names(spec, verdict)
        answer = " ".join(filter(None, [ANSWERS[verdict.answer].lower(), scope(verdict)]))
        gaps = (f"{gap_in_words(g)} against {names[n]}" for n, g in verdict.by_control.items())
        yield f"{verdict.label}: {answer}{' (a first look)' * verdict.first_look}\n"
        yield f"  {metric_label(verdict.metric)}: {'; '.join(gaps)}\n"
    if not verdicts:
        yield "{}. {}\n".format(*NO_VERDICT)


def headlines(spec: SummarySpec, tables: Tables, results: Path) -> dict[str, dict[str, str]]:
    """Each answer that a model arm gets, with the figures behind it in each setting."""
    found: dict[str, dict[str, str]] = {}
    for arm, answer, seeds, place, sentences in overall(spec, tables):
        headline = _answer(spec, arm, answer, seeds, " over the tasks as a whole")
        found.setdefault(headline, {})[place] = " ".join(sentences)
    for verdict in verdicts_of(spec, tables):
        for outcome in verdict.outcomes:
            details = [
                *_figures(spec, verdict, outcome),
                *caveats(spec, verdict, outcome, results),
                cost(verdict),
            ]
            headline = _answer(spec, verdict.arm.name, outcome.answer, outcome.seeds)
            found.setdefault(headline, {})[outcome.where] = " ".join(details)
    return found or {NO_VERDICT[0]: {"": NO_VERDICT[1]}}


def overall(spec: SummarySpec, tables: Tables) -> Iterator[tuple[str, str, int, str, list[str]]]:
    """An arm over all tasks, with its answer, its seeds, its setting and its figures."""
    alike, table = tables["guidance"].set_index("arm")["alike"], tables["overall"]
    fields = [field for field in ("backend", "condition") if table[field].nunique() > 1]
    for (*_, arm), rows in table.groupby(["backend", "condition", "arm"], sort=False):
        answer = looks.outcome_of(list(rows["verdict"]))
        answer = controlled(answer, spec, rows["baseline"], alike[str(arm)])
        named = rows.assign(**{side: rows[side].map(spec.label_of) for side in ("arm", "baseline")})
        sentences = list(looks_in_words.of_all_tasks(named))
        yield str(arm), answer, rows["seeds"].min(), where(list(rows[fields].iloc[0])), sentences


def _answer(spec: SummarySpec, arm: str, answer: str, seeds: int, scope: str = "") -> str:
    several = sum(other.guide == "model" for other in spec.arms) > 1
    sentence = SENTENCES[answer].format(f"the model of arm {arm}" if several else "the model")
    return sentence + scope + " (a first look)" * int(seeds < ENOUGH_SEEDS)


def _figures(spec: SummarySpec, verdict: Verdict, outcome: Outcome) -> Iterator[str]:
    def level(mean: float) -> str:
        if outcome.counted:
            return f"in {mean * outcome.seeds:.0f} of {outcome.seeds} seeds"
        return f"is {number(mean)}"

    condition = f" ({outcome.condition})" * bool(outcome.condition)
    meaning = verdict.metric.meaning + condition
    yield f"With {model_in_words(verdict.arm)}, {meaning} {level(outcome.mean)}."
    names = control_names(spec, verdict)
    for gap in outcome.gaps:
        theirs = "is so " * outcome.counted + level(gap.control_mean)
        yield f"For {names[gap.control.name]} it {theirs}."
        if gap.low is not None and gap.high is not None:
            yield (
                f"The difference is {number(gap.difference)}, with a {percent(outcome.sureness)} "
                f"interval {number(gap.low)} to {number(gap.high)} and an adjusted p of "
                f"{p_value(gap.p)}: {display.VERDICTS.get(gap.verdict, gap.verdict)}."
            )


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def caveats(spec: SummarySpec, verdict: Verdict, outcome: Outcome, results: Path) -> Iterator[str]:
    """How far one outcome can be trusted, and what would decide it."""
    for name in outcome.missing_controls:
        yield f"There is no {name} control, so this arm cannot be said to have helped."
    if outcome.seeds < MIN_SEEDS:
        yield f"There is no verdict below {MIN_SEEDS} seeds."
    names = control_names(spec, verdict)
    for gap in outcome.gaps:
        name = names[gap.control.name]
        if gap.fails_correction:
            yield (
                f"The interval against {name} leaves out 0, but its test does not pass once it is "
                "corrected for the number of comparisons."
            )
        elif gap.verdict == "unclear" and outcome.answer == "not_shown" and gap.low is not None:
            if gap.findable is None:
                yield f"Against {name}, these seeds were too few to find any gain."
            else:
                gain = number(gap.findable)
                yield f"Against {name}, this run could have found a gain of {gain} or more."
    yield from looks_in_words.of_outcome(spec, verdict, outcome, results)


def cost(verdict: Verdict) -> str:
    guidance = verdict.guidance
    tokens = guidance["input_tokens"] + guidance["output_tokens"]
    unusable = guidance["unusable_share"]
    return (
        f"{'It' if len(verdict.outcomes) == 1 else 'Over all tasks, it'} cost "
        f"{guidance['calls']:,} calls, {tokens:,} tokens and "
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
            top = f"the top {metric_label(metric)} of {metric.top:g}"
            if short.empty:
                worst = rows["mean"].max() if metric.lower_is_better else rows["mean"].min()
                nearly = f", to within 1% (the worst mean is {worst:.4g})" * int(
                    worst != metric.top
                )
                yield f"Every arm reaches {top}{nearly}, with or without a guide."
            else:
                yield f"Short of {top}: {_listed(spec, short['arm'].unique().tolist())}."
    for arm in tables["guidance"].query("alike and guide == 'model'")["arm"]:
        yield (
            f"The answers for arm {arm} are so alike that scrambling them changes nothing, so it "
            "cannot be said to have helped."
        )
    if scripted := [arm.name for arm in spec.arms if arm.guide == "scripted"]:
        yield f"Guided by a scripted rule, and by no model: {_listed(spec, scripted)}."


def _listed(spec: SummarySpec, arms: Sequence[str]) -> str:
    return "; ".join(map(spec.label_of, arms))


def fidelity(verdict: Verdict) -> Iterator[str]:
    if pd.notna(share := verdict.guidance["fidelity"]):
        yield f"{verdict.label}: {share:.0%} of its advice is right. That is its fidelity."


def once_each(places: Sequence[tuple[str, str]], everywhere: int) -> list[str]:
    """Sentences with their places. Each comes once, after the places unless it holds in all."""
    found: dict[str, list[str]] = {}
    for place, text in places:
        found.setdefault(text, []).append(place)
    return [
        text if len(own) >= everywhere else f"{capitalised(', '.join(own))}: {text}"
        for text, own in found.items()
    ]


def diagnosis(tables: Tables) -> list[str]:
    rows, fields = tables["diagnosis"], [f for f in varying(tables["summary"]) if f != "condition"]
    places = [
        (where([row[f] for f in fields]), str(row["text"])) for row in rows.to_dict("records")
    ]
    return once_each(places, len(tables["summary"][["task", "backend"]].drop_duplicates()))
