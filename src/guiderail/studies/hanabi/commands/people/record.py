"""A game with a person: its log, and its replay in hanab.live's format."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from guiderail.envs.hanabi.variants import RANKS, VARIANTS, Move, Variant, VariantName
from guiderail.errors import GuiderailError
from guiderail.io.settings import fault_in_words
from guiderail.study import Settings

LOG = Path("logs/hanabi/games.jsonl")
MAX_MOVES = 100  # no game has more than 89
MAX_LINE = 100_000
COLOURS = ("red", "yellow", "green", "blue", "purple")  # as hanab.live calls them
NO_VARIANT = "No Variant"
TYPES = ("play", "discard", "colour", "rank")  # of hanab.live's actions, by number
END_GAME = ENDED_BY_A_PLAYER = 4


class Record(Settings):
    """A line of the log. The first of `players` starts, and is dealt the first cards."""

    format: Literal[1] = 1
    time: datetime
    agent: str
    variant: VariantName
    players: tuple[str, str]
    agent_seat: Literal[0, 1]
    deck: tuple[Annotated[int, Field(ge=0, lt=25)] | None, ...]  # None if the bot never saw it
    actions: tuple[Annotated[int, Field(ge=0, lt=20)], ...] = Field(max_length=MAX_MOVES)
    score: int
    finished: bool

    def append_to(self, log: Path) -> None:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8") as file:
            file.write(self.model_dump_json() + "\n")


def read_log(path: Path) -> Iterator[Record]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
            try:
                if line.strip():
                    yield Record.model_validate_json(line)
            except ValidationError as errors:
                fault = fault_in_words(errors)
                raise GuiderailError(f"{path}, line {number}: is no game ({fault})") from None


def live_action(move: Move, hand: Sequence[int], partner: int) -> dict[str, int]:
    """hanab.live names a card by its place in the deck, which `hand` gives for each slot."""
    kind = {"type": TYPES.index(move.kind)}
    if move.kind in ("play", "discard"):
        return kind | {"target": hand[move.value]}
    return kind | {"target": partner, "value": move.value + (move.kind == "rank")}


def require_full(variant: Variant) -> None:
    if variant.name != "full":
        raise GuiderailError("hanab.live has only the full game, and this is the small one")


def replay(record: Record) -> dict[str, Any]:
    """It stops where hanab.live would: once no card can score any more."""
    require_full(variant := VARIANTS[record.variant])
    deck = [card for card in record.deck if card is not None]
    if len(deck) != variant.cards:
        raise GuiderailError("the bot did not see all of that deck; hanab.live has its replay")
    hands = [list(range(seat * variant.hand, (seat + 1) * variant.hand)) for seat in (0, 1)]
    undrawn, stacks = list(range(2 * variant.hand, variant.cards)), [0] * variant.colours
    usable, actions, over = set(range(variant.cards)), [], record.finished
    for turn, action in enumerate(record.actions):
        move, hand, last_turn = variant.actions[action], hands[turn % 2], not undrawn
        actions.append(live_action(move, hand, 1 - turn % 2))
        if move.kind in ("play", "discard"):
            usable.discard(place := hand.pop(move.value))
            colour, rank = divmod(deck[place], RANKS)
            stacks[colour] += move.kind == "play" and stacks[colour] == rank
            hand += [undrawn.pop(0)] if undrawn else []
        usable -= set(hand) if last_turn else set()
        if not any(stacks[deck[place] // RANKS] == deck[place] % RANKS for place in usable):
            over = True
            break
    if not over:
        actions.append(
            {"type": END_GAME, "target": 1 - record.agent_seat, "value": ENDED_BY_A_PLAYER}
        )
    return {
        "players": record.players,
        "deck": [{"suitIndex": card // RANKS, "rank": card % RANKS + 1} for card in deck],
        "actions": actions,
        "options": {"variant": NO_VARIANT},
    }
