"""The scripted partner: rules that do what an instruction says, as a person told it might."""

from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from guiderail.envs.hanabi import knowledge, rules
from guiderail.envs.hanabi.rules import MOVER, WAITER, State
from guiderail.envs.hanabi.variants import RANKS, Hint, Variant
from guiderail.studies.hanabi.learning.agents import Liking

# What it does, from first choice to last. Fractions of a step order the actions within one.
OBEY, PLAY_SURE, SIGNAL, DISCARD, STALL, MISLEAD = range(6, 0, -1)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Partner:
    """It has no memory, and reads only a hint that was just given as a request to play."""

    variant: Variant = field(metadata={"static": True})
    instructed: Array  # for each hint, whether it is of the instructed kind

    @classmethod
    def told(cls, variant: Variant, hint: Hint) -> "Partner":
        is_colour = jnp.arange(variant.colours + RANKS) < variant.colours
        return cls(variant, is_colour == (hint == "colour"))

    def blank_memory(self, games: int) -> None:
        return None

    def look(self, memory: None, states: State, player: int) -> tuple[None, Liking]:
        return None, jax.vmap(partial(_liking, self.variant, self.instructed))(states)


def _liking(variant: Variant, instructed: Array, state: State) -> Float[Array, " actions"]:
    mine, theirs = rules.hand(state, MOVER), rules.hand(state, WAITER)
    worth = knowledge.worth(variant, state)
    my_chances = knowledge.chances(
        variant, mine, knowledge.unseen_counts(variant, state, MOVER), worth
    )
    newer = np.arange(variant.hand) / (10 * variant.hand)

    # Of the cards that the hint touched, the newest one that could be playable.
    last_hint = knowledge.one_hot(state.last.action - 2 * variant.hand, len(instructed))
    asked = knowledge.bits(state.last.touched, variant.hand) & (last_hint & instructed).any()
    play = (
        jnp.select([asked & (my_chances.playable > 0), my_chances.playable == 1], [OBEY, PLAY_SURE])
        + newer
    )

    # A card known to be dead; otherwise the oldest, sparing those that hints have touched.
    untold = (mine.colour_told | mine.rank_told) == 0
    discard = DISCARD + 0.5 * (my_chances.dead == 1) + 0.2 * untold - newer

    # A hint whose newest card is playable, touching as few others as it can.
    playable = knowledge.worth_of(theirs.cards, worth).playable
    touches = rules.touches(variant, theirs.cards)
    safe = (knowledge.newest(touches) & playable).any(axis=1)
    signal = SIGNAL + 0.5 - (touches & ~playable).sum(axis=1) / (2 * variant.hand)
    stall = STALL + touches.sum(axis=1) / (2 * variant.hand)
    hint = jnp.where(instructed, jnp.where(safe, signal, MISLEAD), stall)
    return jnp.concatenate([discard, play, hint])
