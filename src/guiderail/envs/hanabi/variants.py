"""The two games, their actions, and the last moves that a prior tells apart."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

RANKS = 5
COPIES = (3, 2, 2, 2, 1)  # of each rank, in every colour
COLOUR_LETTERS = "RYGWB"

VariantName = Literal["full", "small"]
Hint = Literal["colour", "rank"]
Kind = Literal["none", "discard", "play", "colour", "rank"]
KINDS: tuple[Kind, ...] = ("none", "discard", "play", "colour", "rank")


class Move(NamedTuple):
    kind: Kind
    value: int = 0  # a slot, a colour or a rank, each from 0
    touched: tuple[int, ...] = ()  # slots, for a hint that was given


@dataclass(frozen=True)
class Variant:
    name: VariantName
    colours: int
    hand: int
    hints: int
    lives: int
    max_moves: int  # the paper's cap on the full game; no small game can reach its own

    @property
    def kinds_of_card(self) -> int:
        """A card's id is RANKS * colour + rank, with both from 0."""
        return self.colours * RANKS

    @property
    def cards(self) -> int:
        return self.colours * sum(COPIES)

    @cached_property
    def actions(self) -> list[Move]:
        """In the order of their numbers. Networks have one more: the waiting player's no-op."""
        counts = (self.hand, self.hand, self.colours, RANKS)
        return [
            Move(k, i) for k, count in zip(KINDS[1:], counts, strict=True) for i in range(count)
        ]

    @property
    def no_op(self) -> int:
        return len(self.actions)

    @cached_property
    def last_moves(self) -> list[Move]:
        """All that the partner can just have done: the rows of a prior."""
        slots = range(self.hand)
        sets = [tuple(s for s in slots if mask >> s & 1) for mask in range(1, 2**self.hand)]
        cards, hints = self.actions[: 2 * self.hand], self.actions[2 * self.hand :]
        return [Move("none"), *cards, *(h._replace(touched=t) for h in hints for t in sets)]


VARIANTS: dict[VariantName, Variant] = {
    "full": Variant("full", colours=5, hand=5, hints=8, lives=3, max_moves=80),
    "small": Variant("small", colours=2, hand=2, hints=3, lives=1, max_moves=40),
}
