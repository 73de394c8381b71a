"""A game on hanab.live, as the bot's seat has seen it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from guiderail.envs.hanabi.variants import RANKS, VARIANTS, Move
from guiderail.studies.hanabi.commands.people.protocol import NORMAL_END, STRUCK_OUT, Event, Init
from guiderail.studies.hanabi.commands.people.record import MAX_MOVES, Record

FULL = VARIANTS["full"]
CARDS = range(FULL.kinds_of_card)


@dataclass
class LiveGame:
    """An event that does not fit raises a ValueError or a LookupError."""

    init: Init
    hands: tuple[list[int], list[int]] = field(default_factory=lambda: ([], []))  # oldest first
    could_be: dict[int, set[int]] = field(default_factory=dict)  # for each place in the deck
    actions: list[int] = field(default_factory=list)
    score: int = 0
    ending: int | None = None

    def __post_init__(self) -> None:
        self.seat, self.starter = (
            self.init.our_player_index,
            self.init.options.get("startingPlayer", 0),
        )
        self.to_move: int | None = self.starter

    @property
    def my_turn(self) -> bool:
        dealt = len(self.could_be) >= 2 * FULL.hand
        return dealt and self.to_move == self.seat and self.ending is None

    def take(self, event: Event) -> None:
        match event.type:
            case "draw":
                self.hands[event.player_index].append(event.order)
                own = event.player_index == self.seat  # not looked at, even if a server shows it
                self.could_be[event.order] = set(CARDS) if own else {_card(event)}
            case "play" | "discard":
                slot = self.hands[event.player_index].index(event.order)
                del self.hands[event.player_index][slot]
                self.could_be[event.order] = {_card(event)}
                self._moved(
                    Move("play" if event.type == "play" or event.failed else "discard", slot)
                )
            case "clue" if event.clue:
                kind, value = event.clue.type, event.clue.value - event.clue.type
                self._moved(Move("rank" if kind else "colour", value))
                for place in self.hands[event.target]:
                    touched, cards = place in event.touched, self.could_be[place]
                    cards &= {c for c in cards if (divmod(c, RANKS)[kind] == value) == touched}
                    if not cards:
                        raise ValueError("its clues contradict each other")
            case "status":
                self.score = event.score
            case "turn":
                self.to_move = event.current_player_index
            case "gameOver":
                self.ending = event.end_condition

    def _moved(self, move: Move) -> None:
        if len(self.actions) == MAX_MOVES:
            raise ValueError("it has too many moves")
        self.actions.append(FULL.actions.index(move))
        self.to_move = None  # until the draw has come, and the server says whose turn it is

    def _by_place(self) -> list[set[int]]:
        """With the starter's first cards in front. The server always deals to seat 0 first."""
        places = list(range(FULL.cards))
        if self.starter:
            places[: 2 * FULL.hand] = places[FULL.hand : 2 * FULL.hand] + places[: FULL.hand]
        return [self.could_be.get(place, set(CARDS)) for place in places]

    def guessed_deck(self) -> list[int]:
        return [min(cards) for cards in self._by_place()]

    def record(self, agent: str) -> Record:
        return Record(
            time=datetime.now(UTC),
            agent=agent,
            variant="full",
            players=self.init.player_names[:: -1 if self.starter else 1],
            agent_seat=int(self.seat != self.starter),
            deck=[min(cards) if len(cards) == 1 else None for cards in self._by_place()],
            actions=self.actions,
            score=self.score if self.ending == NORMAL_END else 0,
            finished=self.ending in (NORMAL_END, STRUCK_OUT),
        )


def _card(event: Event) -> int:
    if event.suit_index not in range(FULL.colours) or event.rank - 1 not in range(RANKS):
        raise ValueError("it has a card of another variant")
    return RANKS * event.suit_index + event.rank - 1
