"""Two networks that guess a player's own cards. Each handles one game.

`observe` takes in a move. `guess` gives the logits of one slot, oldest first, given the cards that
were settled on for the slots before it.
"""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from guiderail.envs.hanabi import knowledge, observation, rules
from guiderail.envs.hanabi.knowledge import bits, newest, one_hot
from guiderail.envs.hanabi.rules import MOVER, NONE, WAITER, State
from guiderail.envs.hanabi.variants import RANKS, Variant

MEMORY_LAYERS = 2
TRAITS = 13
IMPOSSIBLE = -1e4  # a logit

Logits = Float[Array, " kinds_of_card"]


def by_counts(variant: Variant, state: State, slot: int, earlier: list[Array]) -> Logits:
    """The baseline: each unseen copy that hints allow is as likely as any other."""
    left = knowledge.unseen_counts(variant, state, MOVER)
    left -= sum(one_hot(card, variant.kinds_of_card).astype(int) for card in earlier)
    possible = knowledge.allowed(variant, rules.hand(state, MOVER))[slot] & (left > 0)
    return jnp.where(possible, jnp.log(jnp.maximum(left, 1)), IMPOSSIBLE)


class Lstm(nn.Module):
    """The paper's: an LSTM over the moves, and another over the slots."""

    variant: Variant
    width: int

    def setup(self) -> None:
        self.private = [nn.Dense(self.width) for _ in range(2)]
        self.memory = [nn.OptimizedLSTMCell(self.width) for _ in range(MEMORY_LAYERS)]
        self.card = nn.Dense(self.width // 8, use_bias=False)
        self.slots = nn.OptimizedLSTMCell(self.width)
        self.choices = nn.Dense(self.variant.kinds_of_card)

    @nn.nowrap
    def blank_memory(self) -> Any:
        return ((jnp.zeros(self.width),) * 2,) * MEMORY_LAYERS

    def observe(self, memory: Any, state: State, player: int) -> Any:
        x, after = observation.private(self.variant, "obl", state, player), []
        for layer in self.private:
            x = nn.relu(layer(x))
        for cell, carry in zip(self.memory, memory, strict=True):
            carry, x = cell(carry, x)
            after.append(carry)
        return tuple(after)

    def guess(self, memory: Any, state: State, earlier: list[Array], carry: Any) -> Any:
        last = one_hot(earlier[-1] if earlier else jnp.int32(NONE), self.variant.kinds_of_card)
        x = jnp.concatenate([self.card(last.astype(jnp.float32)), memory[-1][1]])
        carry, y = self.slots(carry or self.blank_memory()[0], x)
        return carry, self.choices(y)


class Evidence(nn.Module):
    """Bayes' rule, a card at a time, which learns in a minute on a CPU.

    Each move of the partner's is evidence for or against traits, such as being playable just then,
    of each card that I hold. A card's evidence adds up while it stays in my hand, on top of the
    baseline.
    """

    variant: Variant
    width: int

    def setup(self) -> None:
        self.table = [nn.Dense(self.width) for _ in range(2)]
        self.shared, self.slot, self.mix = (nn.Dense(self.width // 2) for _ in range(3))
        self.weights = nn.Dense(2 * TRAITS, kernel_init=nn.initializers.zeros)

    @nn.nowrap
    def blank_memory(self) -> Any:
        """The evidence so far, and the logits that go with the latest move alone."""
        return (jnp.zeros((self.variant.hand, self.variant.kinds_of_card)),) * 2

    def observe(self, memory: Any, state: State, player: int) -> Any:
        variant, (kept, passing) = self.variant, memory
        if player == WAITER:  # I have just moved, and the cards after one that left have shifted
            gone = jnp.where(
                state.last.card == NONE, variant.hand, state.last.action % variant.hand
            )
            stays = (np.arange(variant.hand) < gone)[:, None]
            return jnp.where(stays, kept, jnp.pad(kept[1:], ((0, 1), (0, 0)))), passing
        traits = _traits(variant, state)
        x = _of_table(variant, state)
        for layer in self.table:
            x = nn.relu(layer(x))
        y = nn.relu(self.shared(x) + self.slot(_of_slots(variant, state, traits, kept)))
        lasting, passing = jnp.split(self.weights(nn.relu(self.mix(y))), 2, axis=-1)
        return kept + lasting @ traits, passing @ traits

    def guess(self, memory: Any, state: State, earlier: list[Array], carry: None) -> Any:
        slot, (kept, passing) = len(earlier), memory
        return None, by_counts(self.variant, state, slot, earlier) + (kept + passing)[slot]


def _traits(variant: Variant, state: State) -> Float[Array, "traits kinds_of_card"]:
    cards = np.arange(variant.kinds_of_card)
    worth, steps = knowledge.worth(variant, state), knowledge.steps_to_stack(variant, state)
    theirs = one_hot(state.hands.cards[WAITER], variant.kinds_of_card).any(axis=0)
    just_played = state.last.scored & (cards == state.last.card)
    just_opened = state.last.scored & (cards == state.last.card + 1) & worth.playable
    ranks = one_hot(jnp.asarray(cards % RANKS), RANKS).T
    flags = *worth, steps == 1, steps == 2, theirs, just_played, just_opened, *ranks
    return jnp.stack(flags).astype(jnp.float32)


def _of_table(variant: Variant, state: State) -> Array:
    last = one_hot(state.last.action, variant.no_op), state.last.scored[None]
    stacks = state.stacks / RANKS
    return jnp.concatenate([observation.derived(variant, state, MOVER), *last, stacks])


def _of_slots(variant: Variant, state: State, traits: Array, kept: Array) -> Array:
    """With how likely each trait is by counts alone, and by the evidence so far."""
    mine, touched = rules.hand(state, MOVER), bits(state.last.touched, variant.hand)
    counted = jnp.stack([by_counts(variant, state, slot, []) for slot in range(variant.hand)])
    flags = jnp.stack([touched, newest(touched), mine.colour_told, mine.rank_told], axis=1)
    chances = (nn.softmax(logits) @ traits.T for logits in (counted, counted + kept))
    return jnp.concatenate([flags, np.eye(variant.hand), *chances], axis=1, dtype=jnp.float32)
