"""The rule that says whether a model helped, from its verdicts against its controls."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from guiderail.stats.terms import Role

Outcome = Literal[
    "helped", "could_be_luck", "matched", "worse", "no_gain", "uninformative", "not_shown"
]
# Where several controls match a model, the simplest explanation is the one that is named.
SIMPLEST_FIRST: tuple[Role, ...] = ("unguided", "other", "blind", "scrambled")


class Ruling(NamedTuple):
    outcome: Outcome
    is_final: bool  # more seeds would not be run
    matched_by: str = ""


def ruling(
    verdicts: Mapping[str, str],
    roles: Mapping[str, Role],
    *,
    below_margin: Collection[str] = (),
    could_be_luck: bool,
    alike: bool,
) -> Ruling:
    """An arm must pass every control, so the controls need no correction between them.

    Args:
        verdicts: The model's against each control. The first unguided one is plain unguided.
        roles: Of the controls.
        below_margin: The controls over which a gain as large as the margin is ruled out.
        could_be_luck: Whether luck is not ruled out.
        alike: Whether its answers are the same everywhere, so that it cannot beat its twins.
    """
    plain = plain_unguided(verdicts, roles)
    unbeaten = [
        name
        for name in sorted(verdicts, key=lambda name: SIMPLEST_FIRST.index(roles[name]))
        if verdicts[name] != "better" or (alike and roles[name] in ("blind", "scrambled"))
    ]
    settled = [name for name in unbeaten if verdicts[name] == "worse" or name in below_margin]
    if not plain:
        return Ruling("not_shown", is_final=bool(settled or not unbeaten))
    if verdicts[plain] == "worse":
        return Ruling("worse", is_final=True)
    if plain in unbeaten:
        return Ruling("no_gain" if plain in settled else "not_shown", is_final=plain in settled)
    if unbeaten:
        return Ruling("matched", is_final=bool(settled), matched_by=(settled or unbeaten)[0])
    if not any(roles[name] == "scrambled" for name in verdicts):
        return Ruling("could_be_luck", is_final=True)
    return Ruling("could_be_luck" if could_be_luck else "helped", is_final=not could_be_luck)


def given_references(outcome: Outcome, verdicts: Collection[str]) -> Outcome:
    """A loss says nothing of the model where right advice does not help either.

    Args:
        outcome: The model's.
        verdicts: Of each scripted arm that guides as it does, against plain unguided.
    """
    blames_the_model = outcome in ("worse", "no_gain")
    return (
        "uninformative" if blames_the_model and verdicts and "better" not in verdicts else outcome
    )


def plain_unguided(controls: Collection[str], roles: Mapping[str, Role]) -> str | None:
    return next((name for name in controls if roles[name] == "unguided"), None)
