"""How often each last move is answered in random play."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from guiderail.envs.hanabi import rules
from guiderail.envs.hanabi.variants import Variant

GAMES = 1000


@cache
def visits(variant: Variant) -> Int[np.ndarray, " last_moves"]:
    def move(carry: tuple[rules.State, Array, Array]) -> tuple[rules.State, Array, Array]:
        state, key, counts = carry
        key, choosing = jax.random.split(key)
        action = jax.random.categorical(choosing, jnp.log(rules.legal(variant, state)))
        counts = counts.at[rules.prior_row(variant, state)].add(1)
        return rules.step(variant, state, action)[0], key, counts

    def game(key: Array) -> Array:
        dealing, playing = jax.random.split(key)
        state = rules.init(variant, rules.shuffled(variant, dealing))
        start = state, playing, jnp.zeros(len(variant.last_moves), int)
        return jax.lax.while_loop(lambda carry: ~carry[0].done, move, start)[2]

    games = jax.jit(jax.vmap(game))(jax.random.split(jax.random.key(0), GAMES))
    return np.asarray(games.sum(axis=0))
