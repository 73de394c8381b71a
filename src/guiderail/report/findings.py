"""A study's result in plain sentences: did it help, by how much, how sure, at what cost."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from guiderail.io.files import read_json
from guiderail.report.decisions import Tables
from guiderail.report.display import (
    cpu_time,
    dollars,
    metric_label,
    number,
    p_value,
    share_right,
    varying,
)
from guiderail.report.outcomes import ANSWERS, Gap, Outcome, Verdict, verdicts_of, where
from guiderail.report.specs import DESIGNS, ArmSpec, SummarySpec
from guiderail.report.terms import capitalised, span
from guiderail.stats.design import ENOUGH_SEEDS, MIN_SEEDS, Design
from guiderail.stats.power import MOST_SEEDS
from guiderail.stats.terms import Role

SENTENCES = {
    "helped": "{model} helped",
    "could_be_luck": "the answers of {model} helped, but {luck}",
    "matched": "{model} beat unguided, but is not shown to beat {control}",
    "worse": "{model} did worse than unguided",
    "no_gain": "{model} gave no gain above the margin",
    "uninformative": "even scripted advice is not shown to help, so this says nothing of {model}",
    "not_shown": "there is too little evidence to tell whether {model} helped",
}
TWINS = {
    "blind": "its own average answer (the blind arm)",
    "scrambled": "its own answers in a random order (the scrambled arm)",
}
NO_VERDICT = "No verdict on a model", "That needs a model arm and its controls."
NEAR_TOP = 0.01  # of the top value


def outcome_in_words(
    outcome: str, model: str, luck: float | None = None, control: str = "", role: Role = "other"
) -> str:
    """A clause. `control` is the label of the one that matched the model, and `role` its role."""
    how_often = "luck is not ruled out"
    if luck:
        how_often = f"about 1 random order in {max(2, round(1 / luck)):,} does as well"
    matched = TWINS.get(role, f"the control '{control}'")
    return SENTENCES[outcome].format(model=model, luck=how_often, control=matched)


def model_in_words(arm: ArmSpec) -> str:
    return arm.model + (" (as served at the configured address)" if arm.server else "")


def signed(value: float) -> str:
    return f"+{number(value)}" if value > 0 else number(value)


def signed_range(value: float, low: float | None, high: float | None) -> str:
    if low is None or high is None or pd.isna(low):
        return signed(value)
    return f"{signed(value)} ({number(low)} to {number(high)})"


def gap_in_words(gaps: Sequence[Gap]) -> str:
    """One with its interval. Several are counted, since their tasks may have different units."""
    if len(gaps) > 1:
        counts = Counter(gap.verdict.replace("_", " ") for gap in gaps)
        return ", ".join(f"{verdict} on {count}" for verdict, count in sorted(counts.items()))
    (gap,) = gaps
    return signed_range(gap.difference, gap.low, gap.high)


def scope(verdict: Verdict) -> str:
    """What follows the answer, for an arm with several tasks or conditions."""
    count = len(verdict.outcomes)
    noun = "tests" if len({one.condition for one in verdict.outcomes}) > 1 else "tasks"
    if verdict.answer != "mixed":
        return {1: "", 2: f"on both {noun}"}.get(count, f"on all {count} {noun}")
    parts = (f"{ANSWERS[answer].lower()} on {some}" for answer, some in verdict.tally)
    return f"over {count} {noun} ({', '.join(parts)})"


def control_names(spec: SummarySpec, verdict: Verdict) -> dict[str, str]:
    """By the kind of control, unless there are two of a kind."""
    roles = [spec.role_of[name] for name in verdict.by_control]
    labels = {name: spec.label_of(name) for name in verdict.by_control}
    labels |= {name: name for name in labels if labels[name] == capitalised(name)}
    return {
        name: role if role != "other" and roles.count(role) == 1 else labels[name]
        for name, role in zip(verdict.by_control, roles, strict=True)
    }


def in_brief(spec: SummarySpec, tables: Tables) -> Iterator[str]:
    """For the end of a run in a terminal: two lines for each model arm."""
    verdicts = verdicts_of(spec, tables)
    for verdict in verdicts:
        names, (first, *others) = control_names(spec, verdict), verdict.outcomes
        if others:
            answer = f"{ANSWERS[verdict.answer].lower()} {scope(verdict)}"
            yield f"{verdict.label}: {answer}, at {_design(verdict.outcomes)}.\n"
        else:
            yield f"{verdict.label}: {ANSWERS[first.answer].lower()}. "
            yield f"At {_design([first])}, {_clause(spec, first, 'the model')}.\n"
        gaps = (f"{gap_in_words(g)} against {names[n]}" for n, g in verdict.by_control.items())
        yield f"  {metric_label(verdict.metric)}: {'; '.join(gaps)}\n"
    if not verdicts:
        yield "{}. {}\n".format(*NO_VERDICT)
    elif spec.caveat:
        yield f"{spec.caveat}\n"


def sentence(spec: SummarySpec, verdict: Verdict, outcome: Outcome) -> str:
    """One outcome, with the budget that it holds for."""
    opening = f"On {outcome.where}, at" if outcome.where else "At"
    clause = _clause(spec, outcome, _subject(spec, verdict.arm.name))
    return f"{opening} {_design([outcome])}, {clause}."


def _subject(spec: SummarySpec, arm: str) -> str:
    several = sum(other.guide == "model" for other in spec.arms) > 1
    return f"the arm '{spec.label_of(arm)}'" if several else "the model"


def _clause(spec: SummarySpec, outcome: Outcome, model: str) -> str:
    control = spec.label_of(outcome.matched_by), spec.role_of[outcome.matched_by]
    return outcome_in_words(outcome.answer, model, outcome.luck, *control)


def _design(outcomes: Sequence[Outcome]) -> str:
    """Such as `20,000 steps and 10 seeds`."""
    budgets = dict.fromkeys(filter(None, (one.budget for one in outcomes)))
    counts = sorted(one.seeds for one in outcomes)
    seeds = span(counts) + (" seed" if counts[-1] == 1 else " seeds")
    if counts[0] < ENOUGH_SEEDS:
        seeds += " (a first look)"
    budget = "each task's budget" if len(budgets) > 1 else "".join(budgets)
    return f"{budget} and {seeds}" if budget else seeds


class Overall(NamedTuple):
    """A model arm over all tasks."""

    arm: str
    answer: str
    clause: str
    seeds: int
    where: str
    figures: list[str]


def overall(spec: SummarySpec, tables: Tables) -> Iterator[Overall]:
    table = tables["overall"].fillna({"matched_by": ""})
    fields = [field for field in ("backend", "condition") if table[field].nunique() > 1]
    for _, rows in table.groupby(["backend", "condition", "arm"], sort=False):
        arm, answer, control = rows[["arm", "outcome", "matched_by"]].iloc[0]
        matched = spec.label_of(control), spec.role_of[control]
        clause = outcome_in_words(answer, _subject(spec, arm), None, *matched)
        named = rows.assign(**{side: rows[side].map(spec.label_of) for side in ("arm", "baseline")})
        place, figures = where(list(rows[fields].iloc[0])), of_all_tasks(named)
        yield Overall(arm, answer, clause, rows["seeds"].min(), place, list(figures))


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def doubts(spec: SummarySpec, verdict: Verdict, results: Path, outcome: Outcome) -> Iterator[str]:
    """What stands between one outcome and `helped`, and what would decide it."""
    for name in outcome.missing_controls:
        yield f"There is no {name} control, so this arm cannot be said to have helped."
    if verdict.guidance["alike"]:
        yield "Its answers are the same everywhere, so scrambling them changes nothing."
    names = control_names(spec, verdict)
    if withheld := [names[gap.control.name] for gap in outcome.gaps if gap.is_withheld]:
        yield (
            f"The gain over {' and '.join(withheld)} is small beside the best score on this task, "
            "and one rare success of the control could undo it. Add seeds."
        )
    if outcome.answer == "could_be_luck" and outcome.luck is not None:
        if outcome.fidelity_luck is None:
            yield "More seeds may not rule luck out. Agreement with a scripted rule can."
        else:
            share = p_value(100 * outcome.fidelity_luck)
            yield f"Fidelity cannot rule luck out: {share}% of random orders are right as often."
    if outcome.seeds >= MIN_SEEDS and not (withheld or outcome.missing_controls):
        yield from seeds_needed(verdict, outcome, results)


def caveats(spec: SummarySpec, verdict: Verdict, results: Path, outcome: Outcome) -> Iterator[str]:
    """The doubts, and the rest of how far one outcome can be trusted."""
    if outcome.seeds < MIN_SEEDS:
        yield f"There is no verdict below {MIN_SEEDS} seeds."
    yield from doubts(spec, verdict, results, outcome)
    if outcome.answer == "helped":
        kinds = {"the scores": outcome.luck, "agreement with the rule": outcome.fidelity_luck}
        lucks = (f"{p_value(p)} by {kind}" for kind, p in kinds.items() if p is not None)
        yield f"Its luck, or how often a random order does as well, is {', and '.join(lucks)}."
    names = control_names(spec, verdict)
    for gap in outcome.gaps if outcome.answer in ("not_shown", "matched") else ():
        if gap.verdict == "unclear" and gap.low is not None and not gap.is_withheld:
            name = names[gap.control.name]
            if gap.findable is None:
                yield f"Against {name}, these seeds were too few to find any gain."
            else:
                gain = number(gap.findable)
                yield f"Against {name}, this run could have found a gain of {gain} or more."
    if outcome.margin is not None:
        yield f"The margin is {outcome.margin:g}."
    if outcome.seeds < ENOUGH_SEEDS:
        yield f"With fewer than {ENOUGH_SEEDS} seeds this is a first look, which may mislead."
    if outcome.seeds < spec.design.looks[-1] and len(spec.design.looks) > 1:
        yield f"The look at {outcome.seeds} seeds decided it."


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
    if changes := list(changes_of_design(spec, results)):
        yield from changes
    elif spec.design.is_planned:
        yield f"The study has {spec.design.in_words}."
    summary = tables["summary"]
    for metric in spec.metrics:
        if metric.top is not None:
            rows = summary[summary["metric"] == metric.name]
            short = rows[(rows["mean"] - metric.top).abs() > NEAR_TOP * abs(metric.top)]
            top = f"the top {metric_label(metric)} of {metric.top:g}"
            aside = "" if metric.primary else " That is not what the verdict rests on."
            if short.empty:
                worst = rows["mean"].max() if metric.lower_is_better else rows["mean"].min()
                nearly = f", to within 1% (the worst mean is {worst:.4g})"
                nearly = "" if worst == metric.top else nearly
                yield f"Every arm reaches {top}{nearly}, with or without a guide.{aside}"
            else:
                yield f"Short of {top}: {_listed(spec, short['arm'].unique().tolist())}."
    if scripted := [arm.name for arm in spec.arms if arm.guide == "scripted"]:
        yield f"Guided by a scripted rule, and by no model: {_listed(spec, scripted)}."


def _listed(spec: SummarySpec, arms: Sequence[str]) -> str:
    return "; ".join(map(spec.label_of, arms))


def fidelity(verdict: Verdict) -> Iterator[str]:
    if pd.notna(share := verdict.guidance["fidelity"]):
        covers = verdict.guidance.get("fidelity_covers")
        scope = f", which covers {covers}" if isinstance(covers, str) and covers else ""
        right = f"{share_right(share)} of its advice is right"
        yield f"{verdict.label}: {right}. That is its fidelity{scope}."


def over_outcomes(verdict: Verdict, remarks_on: Callable[[Outcome], Iterator[str]]) -> list[str]:
    """What there is to say of an arm's outcomes, with each sentence once."""
    places = [(one.where, text) for one in verdict.outcomes for text in remarks_on(one)]
    return _once_each(places, len(verdict.outcomes))


def _once_each(places: Sequence[tuple[str, str]], everywhere: int) -> list[str]:
    """Sentences with their places. Each comes once, after the places unless it holds in all."""
    found: dict[str, list[str]] = {}
    for place, text in places:
        found.setdefault(text, []).append(place)
    return [
        text if len(its_places) >= everywhere else f"{capitalised(', '.join(its_places))}: {text}"
        for text, its_places in found.items()
    ]


def diagnosis(tables: Tables) -> list[str]:
    rows, fields = tables["diagnosis"], [f for f in varying(tables["summary"]) if f != "condition"]
    places = [
        (where([row[f] for f in fields]), str(row["text"])) for row in rows.to_dict("records")
    ]
    return _once_each(places, len(tables["summary"][["task", "backend"]].drop_duplicates()))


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


def changes_of_design(spec: SummarySpec, results: Path) -> Iterator[str]:
    path = results / spec.study / "summary" / DESIGNS
    *earlier, _ = map(Design.model_validate, read_json(path)) if path.exists() else [None]
    if earlier:
        before = "; then ".join(design.in_words for design in earlier if design)
        yield (
            "The looks or the margin were changed after results had been seen, so the stated error "
            f"rates may not hold. It had {before}. It now has {spec.design.in_words}."
        )
