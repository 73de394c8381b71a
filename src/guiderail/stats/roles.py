"""Which arms of a user's table are judged, and which are their controls."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from guiderail.errors import GuiderailError, suggest
from guiderail.io.user_table import heading_of
from guiderail.stats.design import Design
from guiderail.stats.terms import Analysis, Comparison, Metric, Role

KIND = re.compile(r"(model|blind|scrambled|scripted)(?:[\W_]+(.*))?", re.IGNORECASE)


class Marked(NamedTuple):
    """The arms that the user names for each part."""

    control: Sequence[str] = ()
    scrambled: Sequence[str] = ()
    scripted: Sequence[str] = ()


def arm_named(name: str, arms: Sequence[str]) -> str:
    """As the table spells it."""
    fitting = [arm for arm in arms if arm.casefold() == name.casefold()]
    fitting = fitting or [arm for arm in arms if heading_of(arm) == heading_of(name)]
    if len(fitting) != 1:
        raise GuiderailError(f"has no arm '{name}'; {suggest(name, set(arms))}")
    return fitting[0]


def _kind_and_ending(arm: str) -> tuple[str, str]:
    """`scrambled_colour` is a control of `model_colour`, since they end alike."""
    named = KIND.fullmatch(arm)
    return (named[1].lower(), (named[2] or "").casefold()) if named else ("", arm)


def analysis_of(
    arms: Sequence[str], baseline: str, marked: Marked, metric: Metric, design: Design
) -> Analysis:
    """An arm that is named as guiderail names its own has that part, unless it is marked."""
    others = [arm for arm in arms if arm != baseline]
    kinds = {arm: _kind_and_ending(arm)[0] for arm in others}
    if _kind_and_ending(baseline)[0]:  # the question is then not whether a model helped
        kinds = dict.fromkeys(others, "")
    for kind, names in marked._asdict().items():
        for arm in (arm_named(name, arms) for name in names):
            if arm == baseline:
                raise GuiderailError(f"'{arm}' is the baseline, which is a control already")
            if kind != "control" or kinds[arm] not in ("blind", "scrambled"):
                kinds[arm] = kind
    judged = [arm for arm in others if kinds[arm] in ("", "model")]
    if not judged and any(marked):
        raise GuiderailError("has no arm left to judge, beside its controls")
    if len(judged) in (0, len(others)):
        judged, kinds = others, dict.fromkeys(others, "")
    judged = [arm for arm in judged if kinds[arm] == "model"] or judged

    endings = {arm: _kind_and_ending(arm)[1] for arm in others}
    taken = {endings[arm] for arm in judged}
    with_parts = [arm for arm in others if kinds[arm] not in ("", "model")]

    def serving(arm: str, *wanted: str) -> list[str]:
        """Those that end as it does, and those that end as no judged arm does."""
        return [
            other
            for other in with_parts
            if kinds[other] in wanted
            and (
                kinds[other] == "control"
                or endings[other] == endings[arm]
                or endings[other] not in taken
            )
        ]

    pairs = [(arm, baseline) for arm in others]
    pairs += [(arm, one) for arm in judged for one in serving(arm, "control", "blind", "scrambled")]
    primary = set(judged)
    roles: dict[str, Role] = {baseline: "unguided"}
    roles |= {arm: "blind" for arm in others if kinds[arm] == "blind"}
    roles |= {arm: "scrambled" for arm in others if kinds[arm] == "scrambled"}
    return Analysis(
        metrics=(metric,),
        comparisons=tuple(
            Comparison(arm=arm, baseline=other, metric=metric.name, primary=arm in primary)
            for arm, other in pairs
        ),
        design=design,
        roles=roles,
        references={arm: tuple(serving(arm, "scripted")) for arm in judged},
    )
