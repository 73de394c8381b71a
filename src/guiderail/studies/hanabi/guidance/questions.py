"""The two ways to ask a model for a prior, and the table that its answers make."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path

from guiderail.envs.hanabi.variants import KINDS, Move, Variant
from guiderail.errors import GuiderailError
from guiderail.io.text import read_text
from guiderail.llm.prompt import read_prompt
from guiderail.studies.hanabi.guidance.descriptions import Descriptions
from guiderail.studies.hanabi.settings import Form
from guiderail.study import Case, Question, Scores

MAX_INSTRUCTION_BYTES = 20_000
YES_NO = ("yes", "no")
HINTS = ("colour", "rank")
COMPACT = {
    "touched": "play those cards",
    "play": "play another card",
    "discard": "discard a card",
    "colour": "give a colour hint",
    "rank": "give a rank hint",
}


def read_instruction(path: Path) -> str:
    if text := " ".join(read_text(path, MAX_INSTRUCTION_BYTES).split()):
        return text
    raise GuiderailError(f"{path}: the instruction is empty")


def questions(form: Form, prompt: Path, instruction: str, words: Descriptions) -> list[Question]:
    if form == "compact":
        choices = tuple(COMPACT.values())
        ask = partial(read_prompt, prompt, choices, instruction=instruction)
        asked = [ask(last_move=words.kinds[kind], hint=kind * (kind in HINTS)) for kind in KINDS]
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
            kind: "" if top is None else list(COMPACT)[top]
            for kind, top in zip(KINDS, tops, strict=True)
        }
        return [
            [_group(last, a) == chosen[last.kind] for a in variant.actions]
            for last in variant.last_moves
        ]
    distinct = list(dict.fromkeys(words.actions))
    rows = (tops[at : at + len(distinct)] for at in range(0, len(tops), len(distinct)))
    return [[row[distinct.index(action)] == 0 for action in words.actions] for row in rows]


def cases(
    form: Form, answers: Sequence[Scores], variant: Variant, words: Descriptions, rule: str | None
) -> Iterator[Case]:
    """One for each question. `rule` is the kind of hint that the instruction is about."""
    if form == "compact":
        for kind, answer in zip(KINDS, answers, strict=True):
            case = Case.scored(words.kinds[kind], [*COMPACT.values()], answer.probabilities)
            yield case._replace(rule=COMPACT["touched" if kind == rule else rule] if rule else "")
        return
    actions = {text: variant.actions[words.actions.index(text)] for text in words.actions}
    pairs = product(zip(words.last_moves, variant.last_moves, strict=True), actions.items())
    for ((told, last), (text, action)), answer in zip(pairs, answers, strict=True):
        case = Case.scored(f"{told} Should I {text}?", YES_NO, answer.probabilities)
        yield case._replace(rule=YES_NO[not obeys(rule, last, action)] if rule else "")


def obeys(hint: str, last: Move, action: Move) -> bool:
    """After a hint of this kind, play a card that it touched. Otherwise give such a hint."""
    return _group(last, action) == ("touched" if last.kind == hint else hint)


def _top(chances: Sequence[float]) -> int | None:
    return chances.index(max(chances)) if chances.count(max(chances)) == 1 else None


def _group(last: Move, action: Move) -> str:
    return "touched" if action.kind == "play" and action.value in last.touched else action.kind
