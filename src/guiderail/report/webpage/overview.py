"""The report's first screen: a line for each outcome, with the level of every arm in it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from guiderail.report import findings
from guiderail.report.display import dollars, number
from guiderail.report.outcomes import Outcome, Verdict
from guiderail.report.specs import SummarySpec

LINES = 14  # on the screen. A study that has more keeps the rest for its own part.
LEAST_LINES = 4


class Level(NamedTuple):
    name: str
    mean: str
    bar: float | None  # per cent of the best possible, or else of the line's highest


def lines_shown(lines: list[dict[str, Any]], studies: int) -> int:
    """Beside other studies, one with no unguided arm gets less room, as it can show no help."""
    if studies > 1 and all("unguided" in line["outcome"].missing_controls for line in lines):
        return 1
    return max(LEAST_LINES, LINES // studies)


def lines(spec: SummarySpec, verdict: Verdict) -> Iterator[dict[str, Any]]:
    """An arm's cost is of all its tasks, and stands on its first line."""
    names, guidance = findings.control_names(spec, verdict), verdict.guidance
    for at, outcome in enumerate(verdict.outcomes):
        hardest = min(outcome.gaps, key=lambda gap: verdict.metric.sign * gap.difference)
        yield {
            "label": verdict.label,
            "outcome": outcome,
            "limits": "; ".join(_limits(verdict, outcome, names)),
            "levels": _levels(verdict, outcome, names),
            "gap": hardest,
            "control": names[hardest.control.name],
            "cost": ""
            if at
            else f"{dollars(guidance['list_price_usd'])}, {guidance['calls']:,} calls",
        }


def _limits(verdict: Verdict, outcome: Outcome, names: dict[str, str]) -> Iterator[str]:
    if outcome.where and not verdict.label.endswith(f", {outcome.where}"):
        yield outcome.where
    if outcome.answer == "no_gain":
        yield f"margin {outcome.margin:g}"
    if outcome.matched_by:
        yield f"matched by {names[outcome.matched_by]}"
    for name in outcome.missing_controls:
        yield f"no {name} control"
    if verdict.guidance["alike"]:
        yield "its answers are all alike"


def _levels(verdict: Verdict, outcome: Outcome, names: dict[str, str]) -> list[Level]:
    """Bars start at 0, so there are none where a mean is below it."""
    means = [("model", outcome.mean)]
    means += [(names[gap.control.name], gap.control_mean) for gap in outcome.gaps]
    if outcome.references:
        best = max(outcome.references.values(), key=lambda mean: verdict.metric.sign * mean)
        means.append(("scripted", best))
    values = [mean for _, mean in means]
    top = (verdict.metric.limits[1] or max(values)) if min(values) >= 0 else 0
    return [Level(name, number(mean), 100 * mean / top if top else None) for name, mean in means]
