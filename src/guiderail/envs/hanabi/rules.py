"""Two-player Hanabi, as in DeepMind's Hanabi Learning Environment.

Hands are kept with the mover's first, and swap at every move. Nothing is then looked up by player,
and a batch of games runs as plain arithmetic on whole arrays.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from guiderail.envs.hanabi.variants import COPIES, RANKS, Variant

MOVER, WAITER = 0, 1
NONE = -1  # no card, or no move yet
LAST_ROUND = 2  # moves after the last card is drawn

Number = Int[Array, ""]


class Hands(NamedTuple):
    """Slot 0 is the oldest. An empty slot has card NONE, and zeros."""

    cards: Int[Array, "... slots"]
    colours: Int[Array, "... slots"]  # a bit for each colour that hints still allow
    ranks: Int[Array, "... slots"]
    colour_told: Int[Array, "... slots"]  # ruling out the others does not set this
    rank_told: Int[Array, "... slots"]


class LastMove(NamedTuple):
    action: Number
    touched: Number  # a bit for each slot, of a hint
    card: Number  # played or discarded
    scored: Bool[Array, ""]
    gave_token: Bool[Array, ""]


class State(NamedTuple):
    deck: Int[Array, " cards"]  # in the order of drawing
    drawn: Number
    hands: Hands  # [MOVER] and [WAITER]
    stacks: Int[Array, " colours"]
    discards: Int[Array, " kinds_of_card"]
    hints: Number
    lives: Number
    moves: Number
    moves_left: Number  # counts down once the deck is empty
    last: LastMove
    done: Bool[Array, ""]


def copies(variant: Variant) -> np.ndarray:
    return np.tile(np.array(COPIES, np.int32), variant.colours)


def shuffled(variant: Variant, key: Array, left: Array | None = None) -> Int[Array, " cards"]:
    """Given the copies `left` of each card, those are at the bottom of the deck.

    Sorting by random keys with the card in their low bits needs no second array.
    """
    ids = np.repeat(np.arange(variant.kinds_of_card, dtype=np.uint32), copies(variant))
    keys = jax.random.bits(key, ids.shape) << 5 | ids
    if left is not None:
        nth = np.concatenate([np.arange(count) for count in copies(variant)])
        keys = jnp.where(nth < left[ids], keys | 32, 0)
    return (jnp.sort(keys, stable=False) & 31).astype(jnp.int32)


def _unhinted(variant: Variant, cards: Array) -> Hands:
    held = (cards != NONE).astype(jnp.int32)
    return Hands(cards, held * (2**variant.colours - 1), held * (2**RANKS - 1), 0 * held, 0 * held)


def init(variant: Variant, deck: Int[Array, " cards"]) -> State:
    """The starter gets the first cards of the deck."""
    zero, no = jnp.int32(0), jnp.bool_(False)
    return State(
        deck=deck,
        drawn=zero + 2 * variant.hand,
        hands=_unhinted(variant, deck[: 2 * variant.hand].reshape(2, variant.hand)),
        stacks=jnp.zeros(variant.colours, jnp.int32),
        discards=jnp.zeros(variant.kinds_of_card, jnp.int32),
        hints=zero + variant.hints,
        lives=zero + variant.lives,
        moves=zero,
        moves_left=zero + LAST_ROUND,
        last=LastMove(zero + NONE, zero, zero + NONE, no, no),
        done=no,
    )


def hand(state: State, player: int) -> Hands:
    return Hands(*(part[player] for part in state.hands))


def score(state: State) -> Number:
    return jnp.where(state.lives > 0, state.stacks.sum(), 0)


def touches(variant: Variant, cards: Array) -> Bool[Array, "hints slots"]:
    """Which of these cards each hint would touch: the colours first, and then the ranks."""
    by_colour = cards // RANKS == np.arange(variant.colours)[:, None]
    by_rank = cards % RANKS == np.arange(RANKS)[:, None]
    return jnp.concatenate([by_colour, by_rank]) & (cards != NONE)


def legal(variant: Variant, state: State) -> Bool[Array, " actions"]:
    held = state.hands.cards[MOVER] != NONE
    hints = touches(variant, state.hands.cards[WAITER]).any(axis=1) & (state.hints > 0)
    return jnp.concatenate([held & (state.hints < variant.hints), held, hints]) & ~state.done


def prior_row(variant: Variant, state: State) -> Number:
    """Where the last move stands in `variant.last_moves`."""
    hint = state.last.action - 2 * variant.hand
    of_hint = 2 * variant.hand + hint * (2**variant.hand - 1) + state.last.touched
    return jnp.where(hint < 0, 1 + state.last.action, of_hint)


def step(variant: Variant, state: State, action: Number) -> tuple[State, Float[Array, ""]]:
    """For a legal action in a game that is not done. The reward is the change in score."""
    slots = np.arange(variant.hand)
    mine, theirs = hand(state, MOVER), hand(state, WAITER)
    hinting = action >= 2 * variant.hand
    playing = ~hinting & (action >= variant.hand)
    slot = jnp.where(hinting, variant.hand, action % variant.hand)  # a hint takes no card
    card = jnp.where(slots == slot, mine.cards, NONE).max()

    colour, rank = card // RANKS, card % RANKS
    grows = playing & (np.arange(variant.colours) == colour) & (state.stacks == rank)
    scored = grows.any()
    gave_token = scored & (rank == RANKS - 1) & (state.hints < variant.hints)
    stacks = state.stacks + grows
    lives = state.lives - (playing & ~scored)
    moves_left = state.moves_left - (state.drawn == variant.cards)
    done = (lives == 0) | (stacks == RANKS).all() | (moves_left == 0)

    draws = ~hinting & ~done & (state.drawn < variant.cards)
    new = _unhinted(variant, jnp.where(draws, state.deck.at[state.drawn].get(mode="clip"), NONE))
    mine = jax.tree.map(lambda h, n: jnp.where(slots < slot, h, jnp.append(h[1:], n)), mine, new)
    theirs, touched = _hinted(variant, theirs, action - 2 * variant.hand)
    after = State(
        deck=state.deck,
        drawn=state.drawn + draws,
        hands=jax.tree.map(lambda a, b: jnp.stack([a, b]), theirs, mine),
        stacks=stacks,
        discards=state.discards + ((np.arange(variant.kinds_of_card) == card) & ~scored),
        hints=state.hints + jnp.where(hinting, -1, gave_token | ~playing),
        lives=lives,
        moves=state.moves + 1,
        moves_left=moves_left,
        last=LastMove(action, (touched << slots).sum(), card, scored, gave_token),
        done=done,
    )
    return after, (score(after) - score(state)).astype(jnp.float32)


def _hinted(variant: Variant, hand: Hands, hint: Number) -> tuple[Hands, Int[Array, " slots"]]:
    """A negative `hint` is no hint, and changes nothing."""

    def narrow(allowed: Array, values: Array, given: Array, value: Array) -> tuple[Array, Array]:
        bit = jnp.where(given, 1 << jnp.maximum(value, 0), 0)
        touched = given & (values == value) & (hand.cards != NONE)
        return jnp.where(touched, bit, allowed & ~bit), touched

    is_colour, rank = (hint >= 0) & (hint < variant.colours), hint - variant.colours
    colours, by_colour = narrow(hand.colours, hand.cards // RANKS, is_colour, hint)
    ranks, by_rank = narrow(hand.ranks, hand.cards % RANKS, rank >= 0, rank)
    told = hand.colour_told | by_colour, hand.rank_told | by_rank
    return Hands(hand.cards, colours, ranks, *told), (by_colour | by_rank).astype(jnp.int32)
