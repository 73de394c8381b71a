"""Moves in words, as the player who must answer them would put it."""

from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

from guiderail.envs.hanabi.variants import VARIANTS, Kind, Move, Variant, VariantName
from guiderail.io.files import json_text, read_json, write_atomic
from guiderail.study import Job, Settings

FORMAT = 1
FILE = "descriptions.json"
COLOURS = ("red", "yellow", "green", "white", "blue")
KINDS: dict[Kind, str] = {
    "none": "My partner has not moved yet.",
    "discard": "My partner discarded a card.",
    "play": "My partner played a card.",
    "colour": "My partner told me the colour of some of my cards.",
    "rank": "My partner told me the rank of some of my cards.",
}


class Dataset(Settings):
    variant: VariantName


class Descriptions(NamedTuple):
    last_moves: list[str]  # in the order of a prior's rows
    actions: list[str]  # by number. A hint's value is left out, so hints of a kind share words
    kinds: dict[Kind, str]  # of last move


def _last_move(move: Move) -> str:
    if move.kind == "none":
        return KINDS["none"]
    if not move.touched:
        return f"My partner {move.kind}ed their card at position {ascii_uppercase[move.value]}."
    *others, last = (ascii_uppercase[slot] for slot in move.touched)
    cards = (
        f"cards at positions {', '.join(others)} and {last}"
        if others
        else f"card at position {last}"
    )
    value = COLOURS[move.value] if move.kind == "colour" else move.value + 1
    return f"My partner told me that the {move.kind} of my {cards} is {value}."


def _action(move: Move) -> str:
    if move.kind in ("colour", "rank"):
        return f"give my partner a {move.kind} hint"
    return f"{move.kind} my card at position {ascii_uppercase[move.value]}"


def describe(variant: Variant) -> Descriptions:
    last_moves, actions = map(_last_move, variant.last_moves), map(_action, variant.actions)
    return Descriptions(list(last_moves), list(actions), KINDS)


def run(job: Job[Dataset]) -> None:
    """The dataset stage."""
    descriptions = describe(VARIANTS[job.settings.variant])
    write_atomic(job.out / FILE, json_text({"format": FORMAT} | descriptions._asdict()))


def read_descriptions(folder: Path) -> Descriptions:
    stored = read_json(folder / FILE)
    return Descriptions(*(stored[field] for field in Descriptions._fields))
