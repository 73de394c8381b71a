"""The game. The speaker sees which balls pay and says a number; the listener picks or quits."""

from itertools import combinations
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from guiderail.envs.say_select.convention import BALLS, QUIT

MOST_GOOD = 3
MOVES = 10  # by both players together


class State(NamedTuple):
    good: Int[Array, ""]  # bit b - 1 is set while ball b pays +1
    turn: Int[Array, ""]  # moves made; the speaker has the even ones
    said: Int[Array, ""]  # the speaker's last number, or 0
    picked: Int[Array, ""]  # the listener's last ball, or 0
    done: Bool[Array, ""]


_SETS = [balls for k in range(1, MOST_GOOD + 1) for balls in combinations(range(BALLS), k)]
LAYOUTS = np.array([sum(1 << ball for ball in balls) for balls in _SETS], np.int32)
GOOD_BALLS = np.array([len(balls) for balls in _SETS], np.int32)  # in each layout
_CHANCES = 1 / (MOST_GOOD * np.bincount(GOOD_BALLS)[GOOD_BALLS])  # a count first, then the balls


def draw_layouts(key: Array, count: int) -> Int[Array, " count"]:
    return jax.random.choice(key, LAYOUTS, (count,), p=_CHANCES)


def init(layout: Int[Array, ""]) -> State:
    zero = jnp.int32(0)
    return State(good=layout, turn=zero, said=zero, picked=zero, done=jnp.bool_(False))


def step(state: State, choice: Int[Array, ""]) -> tuple[State, Float[Array, ""]]:
    """`choice` is a ball, from 1, or the listener's QUIT. A finished game pays nothing more."""
    listening = state.turn % 2 == 1
    picks = listening & (choice != QUIT) & ~state.done
    ball = (1 << choice) >> 1
    reward = jnp.where(picks, jnp.where(state.good & ball, 1.0, -1.0), 0.0)
    after = State(
        good=jnp.where(picks, state.good & ~ball, state.good),
        turn=state.turn + 1,
        said=jnp.where(listening, state.said, choice),
        picked=jnp.where(picks, choice, state.picked),
        done=state.done | (listening & (choice == QUIT)) | (state.turn + 1 == MOVES),
    )
    return after, reward
