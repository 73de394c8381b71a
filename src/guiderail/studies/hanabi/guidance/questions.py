"""The two ways to ask a model for a prior, and the table that its answers make."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from guiderail.envs.hanabi.variants import KINDS, Move, Variant
from guiderail.studies.hanabi.guidance.descriptions import Descriptions
from guiderail.study import GuiderailError, Question, Scores, read_prompt

YES_NO = ("yes", "no")
COMPACT = {
    "touched": "play those cards",
    "play": "play another card",
    "discard": "discard a card",
    "colour": "give a colour hint",
    "rank": "give a rank hint",
}

# yes_no: the paper's, one for each last move and action. compact: one for each kind of last move.
Form = Literal["yes_no", "compact"]


def questions(form: Form, prompt: Path, instruction: str, words: Descriptions) -> list[Question]:
    if form == "compact":
        choices = tuple(COMPACT.values())
        asked = [
            read_prompt(prompt, choices, instruction=instruction, last_move=words.kinds[kind])
            for kind in KINDS
        ]
    else:
        asked = [
            read_prompt(prompt, YES_NO, instruction=instruction, last_move=last, action=action)
            for last in words.last_moves
            for action in dict.fromkeys(words.actions)
        ]
    if len(set(asked)) < len(asked) or instruction not in asked[0].text:
        needed = "instruction, last_move" + ", action" * (form == "yes_no")
        raise GuiderailError(f"{prompt}: should use each of {needed}")
    return asked


def table(
    form: Form, answers: Sequence[Scores], variant: Variant, words: Descriptions
) -> list[list[bool]]:
    """Only the top choice counts, so no model weighs more by being sure. A tie says nothing."""
    tops = [_top(answer.probabilities) for answer in answers]
    if form == "compact":
        chosen = {
            k: "" if top is None else list(COMPACT)[top] for k, top in zip(KINDS, tops, strict=True)
        }
        return [
            [_group(last, a) == chosen[last.kind] for a in variant.actions]
            for last in variant.last_moves
        ]
    distinct = list(dict.fromkeys(words.actions))
    rows = (tops[at : at + len(distinct)] for at in range(0, len(tops), len(distinct)))
    return [[row[distinct.index(action)] == 0 for action in words.actions] for row in rows]


def _top(chances: Sequence[float]) -> int | None:
    return chances.index(max(chances)) if chances.count(max(chances)) == 1 else None


def _group(last: Move, action: Move) -> str:
    return "touched" if action.kind == "play" and action.value in last.touched else action.kind
