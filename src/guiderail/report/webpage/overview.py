"""The report's first screen: a line for each model arm, with a small plot of its gaps."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from guiderail.report import findings
from guiderail.report.display import dollars
from guiderail.report.outcomes import ANSWERS, Gap, Outcome, Verdict
from guiderail.report.specs import SummarySpec
from guiderail.report.terms import span

EDGE = 4  # per cent of a plot's width, left free on each side
LINES = 9  # on the screen. A study that has more keeps the rest for its own part.
LEAST_LINES = 2


class Mark(NamedTuple):
    """In per cent of its lane's width and height."""

    low: float
    at: float
    high: float
    y: float
    verdict: str


def lines_for(studies: int) -> int:
    return max(LEAST_LINES, LINES // studies)


def line(spec: SummarySpec, verdict: Verdict) -> dict[str, Any]:
    outcomes, guidance = verdict.outcomes, verdict.guidance
    marks = _plot(verdict)
    names = findings.control_names(spec, verdict)
    return {
        "label": verdict.label,
        "answer": verdict.answer,
        "words": ANSWERS[verdict.answer],
        "scope": "; ".join(filter(None, [findings.scope(verdict), *_limits(verdict, names)])),
        "lanes": [
            {
                "name": names[name],
                "marks": marks[name],
                "text": findings.gap_in_words(gaps),
                "withheld": any(gap.is_withheld for gap in gaps),
            }
            for name, gaps in verdict.by_control.items()
        ],
        "seeds": span(outcome.seeds for outcome in outcomes),
        "first_look": verdict.first_look,
        "sureness": findings.percent(min(outcome.sureness for outcome in outcomes)),
        "calls": f"{guidance['calls']:,}",
        "tokens": f"{guidance['input_tokens'] + guidance['output_tokens']:,}",
        "price": dollars(guidance["list_price_usd"]),
    }


def _limits(verdict: Verdict, names: dict[str, str]) -> Iterator[str]:
    margins = {outcome.margin for outcome in verdict.outcomes}
    if verdict.answer == "no_gain" and len(margins) == 1:
        yield f"margin {margins.pop():g}"
    if verdict.answer == "matched":
        controls = (names[one.matched_by] for one in verdict.outcomes if one.matched_by)
        yield f"by {' or '.join(dict.fromkeys(controls))}"
    for name in verdict.outcomes[0].missing_controls:
        yield f"no {name} control"
    if verdict.guidance["alike"]:
        yield "its answers are all alike"


def _ends(gap: Gap) -> tuple[float, float, float]:
    if gap.low is None or gap.high is None:
        return gap.difference, gap.difference, gap.difference
    return gap.low, gap.difference, gap.high


def _plot(verdict: Verdict) -> dict[str, list[Mark]]:
    """By control, with 0 in the middle. Tasks share a scale only if their metric has bounds."""

    def unit(outcome: Outcome) -> float:
        widest = max(abs(end) for gap in outcome.gaps for end in _ends(gap))
        return 1 if None not in verdict.metric.limits else widest or 1

    scaled = [
        (at, gap, [end / unit(outcome) for end in _ends(gap)])
        for at, outcome in enumerate(verdict.outcomes)
        for gap in outcome.gaps
    ]
    reach = max(abs(end) for *_, ends in scaled for end in ends) or 1
    marks: dict[str, list[Mark]] = {name: [] for name in verdict.by_control}
    for at, gap, ends in scaled:
        low, middle, high = (round(50 + (50 - EDGE) * end / reach, 1) for end in ends)
        y = round(100 * (at + 1) / (len(verdict.outcomes) + 1), 1)
        marks[gap.control.name].append(Mark(low, middle, high, y, gap.verdict))
    return marks
