"""What can be worked out about cards from the table and from hints."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from guiderail.envs.hanabi import rules
from guiderail.envs.hanabi.rules import Hands, State
from guiderail.envs.hanabi.variants import RANKS, Variant


class Worth(NamedTuple):
    playable: Array  # next on its stack
    dead: Array  # already played
    critical: Array  # the last live copy


def bits(mask: Array, count: int) -> Bool[Array, "... count"]:
    return (mask[..., None] >> np.arange(count)) & 1 == 1


def one_hot(value: Array, count: int) -> Bool[Array, "... count"]:
    """All zeros for a value out of range, such as NONE."""
    return value[..., None] == np.arange(count)


def allowed(variant: Variant, hands: Hands) -> Bool[Array, "... slots kinds_of_card"]:
    colour, rank = np.divmod(np.arange(variant.kinds_of_card), RANKS)
    return (hands.colours[..., None] >> colour) & (hands.ranks[..., None] >> rank) & 1 == 1


def steps_to_stack(variant: Variant, state: State) -> Int[Array, " kinds_of_card"]:
    return (jnp.arange(RANKS) - state.stacks[:, None]).reshape(variant.kinds_of_card)


def public_counts(variant: Variant, state: State) -> Int[Array, " kinds_of_card"]:
    """Copies that are neither discarded nor on a stack."""
    return (
        jnp.asarray(rules.copies(variant)) - state.discards - (steps_to_stack(variant, state) < 0)
    )


def unseen_counts(variant: Variant, state: State, player: int) -> Int[Array, " kinds_of_card"]:
    in_sight = one_hot(state.hands.cards[1 - player], variant.kinds_of_card).sum(axis=0)
    return public_counts(variant, state) - in_sight


def worth(variant: Variant, state: State) -> Worth:
    """Of every kind of card."""
    steps = steps_to_stack(variant, state)
    last_copy = rules.copies(variant) - state.discards == 1
    return Worth(playable=steps == 0, dead=steps < 0, critical=last_copy & (steps >= 0))


def worth_of(cards: Array, of_kinds: Worth) -> Worth:
    """Of cards that are in sight."""
    which = one_hot(cards, len(of_kinds.playable))
    return Worth(*((which & flags).any(axis=-1) for flags in of_kinds))


def belief(
    variant: Variant, hands: Hands, counts: Array
) -> Float[Array, "... slots kinds_of_card"]:
    """Each slot's chances, from hints and `counts` alone. An empty slot has zeros."""
    weights = jnp.where(allowed(variant, hands), counts.astype(jnp.float32), 0)
    return weights / jnp.maximum(weights.sum(axis=-1, keepdims=True), 1)


def chances(variant: Variant, hand: Hands, counts: Array, of_kinds: Worth) -> Worth:
    """For each slot. Whole counts are summed before dividing, so certainty is exactly 1."""
    weights = jnp.where(allowed(variant, hand), counts, 0)
    total = jnp.maximum(weights.sum(axis=-1), 1)
    sums = ((weights * flags).sum(axis=-1) for flags in of_kinds)
    return Worth(*(jnp.where(part == total, 1.0, part / total) for part in sums))


def newest(touched: Bool[Array, "... slots"]) -> Bool[Array, "... slots"]:
    """Only the last of the slots that are set."""
    slots = jnp.arange(touched.shape[-1])
    return slots == jnp.where(touched, slots, -1).max(axis=-1, keepdims=True)
