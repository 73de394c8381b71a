"""What a player sees. `player` is MOVER or WAITER, and never shows that player its own cards."""

from functools import cache
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from guiderail.envs.hanabi import knowledge, rules
from guiderail.envs.hanabi.knowledge import Worth, bits, newest, one_hot
from guiderail.envs.hanabi.rules import MOVER, NONE, WAITER, Hands, State
from guiderail.envs.hanabi.variants import RANKS, Variant

Form = Literal["canonical", "obl", "derived", "detailed"]
Vector = Float[Array, " numbers"]


def _joined(*parts: Array) -> Vector:
    return jnp.concatenate([jnp.ravel(part).astype(jnp.float32) for part in parts])


def _thermometer(value: Array, count: int) -> Bool[Array, " count"]:
    return value > np.arange(count)


def _last_kind(variant: Variant, state: State) -> Bool[Array, "4"]:
    """Play, discard, colour, rank: the order of the canonical form."""
    starts = jnp.array([variant.hand, 0, 2 * variant.hand, 2 * variant.hand + variant.colours])
    ends = starts + jnp.array([variant.hand, variant.hand, variant.colours, RANKS])
    return (state.last.action >= starts) & (state.last.action < ends)


def _last_move(variant: Variant, state: State, player: int) -> list[Array]:
    last, hint = state.last, state.last.action - 2 * variant.hand
    its_mover = np.arange(2) == (player == MOVER)  # 0 is the observer, and 1 the partner
    return [
        its_mover & (last.action != NONE),
        _last_kind(variant, state),
        ~its_mover & (hint >= 0),
        one_hot(hint, variant.colours + RANKS),
        bits(last.touched, variant.hand),
        one_hot(last.action % variant.hand, variant.hand) & (last.card != NONE),
        one_hot(last.card, variant.kinds_of_card),
        last.scored,
        last.gave_token,
    ]


def canonical(variant: Variant, state: State, player: int, *, weighted: bool = False) -> Vector:
    """The Hanabi Learning Environment's vector, all bits.

    `weighted` gives the form of Off-Belief Learning, where each slot's allowed cards are weighted
    by their public counts.
    """
    hands = state.hands if player == MOVER else Hands(*(part[::-1] for part in state.hands))
    possible = knowledge.allowed(variant, hands)
    if weighted:
        possible = knowledge.belief(variant, hands, knowledge.public_counts(variant, state))
    told_colour = bits(hands.colours * hands.colour_told, variant.colours)
    told_rank = bits(hands.ranks * hands.rank_told, RANKS)
    copies = rules.copies(variant)
    card_of_copy = np.repeat(np.arange(variant.kinds_of_card), copies)
    return _joined(
        one_hot(hands.cards[1], variant.kinds_of_card),
        hands.cards[:, -1] == NONE,
        _thermometer(variant.cards - state.drawn, variant.cards - 2 * variant.hand),
        one_hot(state.stacks - 1, RANKS),
        _thermometer(state.hints, variant.hints),
        _thermometer(state.lives, variant.lives),
        state.discards[card_of_copy] > np.concatenate([np.arange(n) for n in copies]),
        *_last_move(variant, state, player),
        jnp.concatenate([possible, told_colour, told_rank], axis=-1, dtype=jnp.float32),
    )


def derived(variant: Variant, state: State, player: int) -> Vector:
    """What a good player works out first. It lets a small network learn in a short run."""
    mine, theirs = rules.hand(state, player), rules.hand(state, 1 - player)
    worth, last_kind = knowledge.worth(variant, state), _last_kind(variant, state)
    my_chances = knowledge.chances(
        variant, mine, knowledge.unseen_counts(variant, state, player), worth
    )
    touched = bits(state.last.touched, variant.hand) & (player == MOVER) & last_kind[2:, None]
    their_worth = knowledge.worth_of(theirs.cards, worth)
    as_they_see = knowledge.chances(variant, theirs, knowledge.public_counts(variant, state), worth)

    touches = rules.touches(variant, theirs.cards)
    is_colour = np.arange(len(touches))[:, None] < variant.colours
    news = touches & (jnp.where(is_colour, theirs.colour_told, theirs.rank_told) == 0)
    left = variant.cards - state.drawn
    return _joined(
        *(
            *my_chances,
            my_chances.playable == 1,
            mine.colour_told,
            mine.rank_told,
            touched,
            newest(touched),
        ),
        *(*their_worth, as_they_see.playable, theirs.colour_told, theirs.rank_told),
        news.sum(axis=1) / 2,
        (news & their_worth.playable).any(axis=1),
        (newest(touches) & their_worth.playable).any(axis=1),
        (touches & ~their_worth.playable).any(axis=1),
        (news & their_worth.critical).any(axis=1),
        *(state.hints / variant.hints, state.hints == 0, state.hints == 1),
        *(state.lives / variant.lives, state.lives == 1),
        *(left / variant.cards, left == 0, state.stacks.sum() / variant.kinds_of_card),
        last_kind,
    )


def detailed(variant: Variant, state: State, player: int) -> Vector:
    """`derived`, and what pays only in a long run: ranks, cards that come soon, and the tempo."""
    mine, theirs = rules.hand(state, player), rules.hand(state, 1 - player)
    steps, worth = knowledge.steps_to_stack(variant, state), knowledge.worth(variant, state)
    rank, in_sight = np.arange(variant.kinds_of_card) % RANKS, one_hot(theirs.cards, len(steps))
    copies = in_sight.sum(axis=0)
    further = Worth(steps == 1, rank == RANKS - 1, copies > 0)  # any three kinds of card will do
    my_chances = knowledge.chances(
        variant, mine, knowledge.unseen_counts(variant, state, player), further
    )
    their_worth = knowledge.worth_of(theirs.cards, further._replace(critical=copies > 1))
    as_they_see = knowledge.chances(variant, theirs, knowledge.public_counts(variant, state), worth)
    touches, shown = rules.touches(variant, theirs.cards), knowledge.worth_of(theirs.cards, worth)
    left = variant.cards - state.drawn
    tempo = left + state.stacks.sum() - variant.kinds_of_card  # discards that it can still afford
    return _joined(
        derived(variant, state, player),
        *(*my_chances, *their_worth, (theirs.cards % RANKS) / (RANKS - 1)),
        *(as_they_see.playable == 1, as_they_see.dead, as_they_see.critical),
        *((touches & flags).any(axis=1) for flags in (shown.dead, their_worth.playable)),
        touches[:, 0],  # the oldest card, which is the likeliest to be discarded
        one_hot(state.last.action - 2 * variant.hand - variant.colours, RANKS),
        one_hot(state.last.action % variant.hand, variant.hand) & (state.last.card != NONE),
        *(state.last.scored, left == 1, left == 2, left <= 5, state.moves_left == 1),
        *(
            tempo.clip(0) * 3 / variant.cards,
            tempo <= 0,
            state.hints == 2,
            state.stacks.min() / RANKS,
        ),
    )


WORKED_OUT = {"derived": derived, "detailed": detailed}


def private(variant: Variant, form: Form, state: State, player: int) -> Vector:
    if form in WORKED_OUT:
        return WORKED_OUT[form](variant, state, player)
    return canonical(variant, state, player, weighted=form == "obl")


def public(variant: Variant, form: Form, state: State, player: int) -> Vector:
    """Without the partner's cards. Derived features have no public part, so they take OBL's."""
    whole = canonical(variant, state, player, weighted=form != "canonical")
    return whole[variant.hand * variant.kinds_of_card :]


@cache
def sizes(variant: Variant, form: Form) -> tuple[int, int]:
    """Of the private and the public vector."""

    def both() -> tuple[Vector, Vector]:
        state = rules.init(variant, jnp.zeros(variant.cards, jnp.int32))
        return private(variant, form, state, WAITER), public(variant, form, state, WAITER)

    one, other = jax.eval_shape(both)
    return one.size, other.size
