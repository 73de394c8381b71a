"""A game in the terminal, between a person and an agent."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from string import ascii_uppercase as SLOTS  # noqa: N812

import jax
import jax.numpy as jnp
import numpy as np
from rich.console import Console
from rich.highlighter import RegexHighlighter
from rich.theme import Theme

from guiderail.envs.hanabi import rules
from guiderail.envs.hanabi.rules import MOVER, NONE, WAITER, Hands, State
from guiderail.envs.hanabi.variants import RANKS, Move, Variant
from guiderail.io.text import plain
from guiderail.studies.hanabi.commands.people.record import COLOURS
from guiderail.studies.hanabi.commands.people.thinking import next_move
from guiderail.studies.hanabi.learning.agents import Player

INKS = dict(zip(COLOURS, ("red", "yellow", "green", "bright_blue", "magenta"), strict=True))
HELP = (
    "Type `play B`, `discard A`, `hint red` or `hint 2` (or `p b`, `d a`, `h r`); `rules`; `quit`."
)
RULES = (
    "Together, build a stack from 1 to 5 in each colour. You see your partner's cards, but not "
    "your own. On your turn, play a card, discard one, or give a hint. A card that does not fit "
    "its stack costs a life, and losing the last scores 0. A hint costs a token, and points out "
    "all of your partner's cards of one colour or rank. A discard, or a finished stack, earns a "
    "token back. Each colour has three 1s, one 5 and two of the others. When the deck is empty, "
    "each player has one more turn."
)
TYPED = re.compile(r"(play|discard|hint|clue|[pdhc](?=[\s\d]|[a-z]$))?\s*(\w+)")

_step = jax.jit(rules.step, static_argnums=0)


class _Colours(RegexHighlighter):
    highlights = [rf"(?P<{name}>\b{name}\b( [1-5]\b)?)" for name in COLOURS]  # noqa: RUF012


class NotAMoveError(Exception):
    pass


@dataclass
class Sitting:
    variant: Variant
    agent: Player
    deck: list[int]
    agent_seat: int
    actions: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.state: State = jax.device_get(rules.init(self.variant, jnp.array(self.deck)))
        self._console = Console(
            markup=False, emoji=False, highlighter=_Colours(), theme=Theme(INKS)
        )

    def say(self, *lines: str) -> None:
        self._console.print(plain("\n".join(lines)))

    def play(self, ask: Callable[[str], str]) -> None:
        """Until the end, or until the person quits."""
        while not self.state.done:
            yours = len(self.actions) % 2 != self.agent_seat
            if not yours:
                action = next_move(self.variant, self.agent, self.deck, self.actions)
            elif (action := self._your_move(ask)) == NONE:
                return
            self.actions.append(action)
            self.state = jax.device_get(_step(self.variant, self.state, action)[0])
            self.say(_told(self.variant, self.state, yours))

    def _your_move(self, ask: Callable[[str], str]) -> int:
        self.say("", *_table(self.variant, self.state))
        while (typed := ask("Your move: ").strip().lower()) not in ("q", "quit", "exit"):
            try:
                return read_move(self.variant, self.state, typed)
            except NotAMoveError as error:
                self.say(RULES if typed == "rules" else str(error))
        return NONE


def read_move(variant: Variant, state: State, typed: str) -> int:
    found = TYPED.fullmatch(typed)
    verb, what = ((found[1] or "h")[0], found[2]) if found else ("", "")
    slots, colours = SLOTS[: variant.hand], COLOURS[: variant.colours]
    if verb in ("p", "d"):
        if len(what) > 1 or what.upper() not in slots:
            raise NotAMoveError(f"Name one of your cards by its letter, from A to {slots[-1]}.")
        move = Move("play" if verb == "p" else "discard", slots.index(what.upper()))
    elif what in [str(rank + 1) for rank in range(RANKS)] and found and found[1]:
        move = Move("rank", int(what) - 1)
    elif found and (named := [c for c in colours if what == c or (found[1] and what == c[0])]):
        move = Move("colour", colours.index(named[0]))
    else:
        raise NotAMoveError(HELP)
    if rules.legal(variant, state)[action := variant.actions.index(move)]:
        return action
    if move.kind == "discard":
        raise NotAMoveError("You cannot discard while you have all the hint tokens.")
    if not state.hints:
        raise NotAMoveError("There is no hint token left. A discard earns one.")
    raise NotAMoveError("A hint must touch at least one of your partner's cards.")


def _card(card: int) -> str:
    return f"{COLOURS[card // RANKS]} {card % RANKS + 1}"


def _known(variant: Variant, hand: Hands, slot: int) -> str:
    """What hints have said of a card, and what they have ruled out."""
    known, excluded = [], []
    ranks = [str(rank + 1) for rank in range(RANKS)]
    for names, mask in ((COLOURS[: variant.colours], hand.colours), (ranks, hand.ranks)):
        allowed = [name for at, name in enumerate(names) if mask[slot] >> at & 1]
        known += allowed if len(allowed) == 1 else []
        excluded += [name for name in names if name not in allowed and allowed[1:]]
    parts = " ".join(known), f"not {' or '.join(excluded)}" * bool(excluded)
    return "; ".join(filter(None, parts)) or "-"


def _table(variant: Variant, state: State) -> list[str]:
    mine, theirs = rules.hand(state, MOVER), rules.hand(state, WAITER)
    left = variant.cards - state.drawn
    stacks = ", ".join(f"{name} {top}" for name, top in zip(COLOURS, state.stacks, strict=False))
    piles = state.discards.reshape(-1, RANKS)
    discards = (
        f"{name} {' '.join(map(str, np.repeat(np.arange(RANKS) + 1, pile)))}"
        for name, pile in zip(COLOURS, piles, strict=False)
        if pile.any()
    )
    lines = [
        f"Score {state.stacks.sum()}   Hint tokens {state.hints}   Lives {state.lives}   "
        + (f"Deck {left}" if left else "This is your last turn"),
        f"Stacks: {stacks}",
        f"Discarded: {', '.join(discards) or 'nothing'}",
        "Your partner's cards, oldest first, and what hints have told it:",
    ]
    lines += [
        f"  {SLOTS[slot]}  {_card(card):10}{_known(variant, theirs, slot)}"
        for slot, card in enumerate(theirs.cards.tolist())
        if card != NONE
    ]
    lines.append("Your cards, oldest first, as far as hints have told you:")
    for slot in range(variant.hand):
        mark = "   <- just hinted" * bool(state.last.touched >> slot & 1)
        lines.append(f"  {SLOTS[slot]}  {_known(variant, mine, slot)}{mark}")
    return lines


def _told(variant: Variant, state: State, yours: bool) -> str:
    """The last move, in words."""
    last, who = state.last, "You" if yours else "Your partner"
    move = variant.actions[last.action]
    if move.kind in ("colour", "rank"):
        slots = ", ".join(SLOTS[slot] for slot in range(variant.hand) if last.touched >> slot & 1)
        what = COLOURS[move.value] if move.kind == "colour" else move.value + 1
        return f"{who} hinted {what}: {'its' if yours else 'your'} {slots}."
    missed = " It does not fit, and a life is lost." * (move.kind == "play" and not last.scored)
    return f"{who} {move.kind}ed {SLOTS[move.value]}: {_card(int(last.card))}.{missed}"
