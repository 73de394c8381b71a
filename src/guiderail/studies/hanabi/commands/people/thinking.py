"""An agent's next move, from the game so far. Nothing is kept, so any game can be resumed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from guiderail.envs.hanabi import rules
from guiderail.envs.hanabi.rules import MOVER, WAITER, State
from guiderail.envs.hanabi.variants import Variant
from guiderail.studies.hanabi.commands.people.record import MAX_MOVES
from guiderail.studies.hanabi.learning.agents import Player, look_at_one


def next_move(variant: Variant, player: Player, deck: Sequence[int], actions: Sequence[int]) -> int:
    """In `deck`, a card that the player has not seen may be any that fits the hints."""
    padded = np.zeros(MAX_MOVES, np.int32)
    padded[: len(actions)] = actions
    return int(_next_move(variant, player, np.array(deck, np.int32), padded, len(actions)))


@partial(jax.jit, static_argnames="variant")
def _next_move(variant: Variant, player: Player, deck: Array, actions: Array, count: int) -> Array:
    def look(role: int, memory: Any, state: State) -> tuple[Any, Array]:
        return look_at_one(variant, player, memory, state, role)

    def relive(at: Array, carry: tuple[Any, State]) -> tuple[Any, State]:
        mine = (count - at) % 2 == 0
        memory, _ = lax.cond(mine, partial(look, MOVER), partial(look, WAITER), *carry)
        return memory, rules.step(variant, carry[1], actions[at])[0]

    start = player.blank_memory(1), rules.init(variant, deck)
    memory, state = lax.fori_loop(0, count, relive, start)
    return jnp.argmax(look(MOVER, memory, state)[1])
