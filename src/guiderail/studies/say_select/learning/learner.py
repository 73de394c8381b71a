"""instructQ with tables: two Q functions trained as a sum, and a prior that tilts the argmax."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from guiderail.envs.say_select import rules
from guiderail.envs.say_select.convention import BALLS, INTUITIVE
from guiderail.studies.say_select.learning import qtable
from guiderail.studies.say_select.learning.qtable import END, ENTRIES, Bonus, Table
from guiderail.studies.say_select.settings import Learner

BETAS, ADAM_EPSILON = (0.9, 0.999), 1e-5
INITIAL_SPREAD = 0.01
GREEDY = -1  # in place of a random move: this turn does not explore

# A row a move: the two entries met, the two rows that follow, and the reward.
Episode = Int[Array, "moves 5"]


class Adam(NamedTuple):
    """Every entry has its own moments and step count, which rest while it is not met."""

    mean: Table
    square: Table
    mean_decay: Table  # beta to the power of the entry's steps
    square_decay: Table


Learning = tuple[Table, Adam, Array]  # the first three fields of Progress


class Progress(NamedTuple):
    table: Table
    adam: Adam
    replay: Int[Array, "buffer moves 5"]
    episodes: Int[Array, ""]
    best: Table
    best_score: Float[Array, ""]


def init(key: Array, learner: Learner) -> Progress:
    table = jax.random.uniform(key, (ENTRIES,), minval=-INITIAL_SPREAD, maxval=INITIAL_SPREAD)
    zeros, ones = jnp.zeros(ENTRIES), jnp.ones(ENTRIES)
    replay = jnp.zeros((learner.buffer, rules.MOVES, 5), jnp.int32)
    adam = Adam(zeros, zeros, ones, ones)
    return Progress(table, adam, replay, jnp.int32(0), table, jnp.float32(-jnp.inf))


def play(policy: Int[Array, " movers"], layout: Array, random: Int[Array, " moves"]) -> Episode:
    """One game. `random` holds each turn's exploring choice, or GREEDY."""

    def move(state: rules.State, explored: Array) -> tuple[rules.State, Array]:
        mover, waiter = qtable.observe(state)
        choice = jnp.where(explored == GREEDY, policy.at[mover].get(mode="clip"), explored)
        state, reward = rules.step(state, choice)
        met = qtable.entries(mover, waiter, choice)
        return state, jnp.stack([*met, *qtable.observe(state), reward.astype(jnp.int32)])

    return lax.scan(move, rules.init(layout), random)[1]


def greedy_games(table: Table, bonus: Bonus) -> tuple[Int[Array, " layouts"], Array]:
    """The reward in every layout, and the listener's choice in every situation."""
    policy, _ = qtable.greedy(table, bonus)
    never = jnp.full(rules.MOVES, GREEDY)
    games = jax.vmap(play, (None, 0, None))(policy, jnp.asarray(rules.LAYOUTS), never)
    return games[..., -1].sum(axis=1), policy[qtable.SPEAKER_ROWS :]


def update(
    table: Table, adam: Adam, values: Array, batch: Array, lr: Array | float
) -> tuple[Table, Adam]:
    """Move each entry met along the mean of its temporal differences."""
    chosen, no_op, next_mover, next_waiter, reward = batch.reshape(-1, 5).T
    padded = jnp.append(table, 0.0)
    delta = reward + values[next_mover] + values[next_waiter] - padded[chosen] - padded[no_op]
    # One scatter sums the differences (real part) and counts them (imaginary part).
    tally = lax.complex(delta, jnp.ones_like(delta))
    sums = jnp.zeros(ENTRIES + 1, tally.dtype).at[chosen].add(tally).at[no_op].add(tally)[:-1]
    met = sums.imag > 0
    ascent = sums.real / jnp.maximum(sums.imag, 1)
    moved = Adam(
        mean=BETAS[0] * adam.mean + (1 - BETAS[0]) * ascent,
        square=BETAS[1] * adam.square + (1 - BETAS[1]) * ascent**2,
        mean_decay=BETAS[0] * adam.mean_decay,
        square_decay=BETAS[1] * adam.square_decay,
    )
    spread = jnp.sqrt(moved.square / (1 - moved.square_decay)) + ADAM_EPSILON
    stepped = table + lr * moved.mean / (1 - moved.mean_decay) / spread
    return jax.tree.map(partial(jnp.where, met), (stepped, moved), (table, adam))  # type: ignore[no-any-return]


def _random_moves(key: Array, episodes: int, epsilon: float) -> Int[Array, "episodes moves"]:
    when, what = jax.random.split(key)
    shape = (episodes, rules.MOVES)
    lowest = 1 - jnp.arange(rules.MOVES) % 2  # only the listener has choice 0
    moves = jax.random.randint(what, shape, lowest, BALLS + 1)
    return jnp.where(jax.random.uniform(when, shape) < epsilon, moves, GREEDY)


@partial(jax.jit, static_argnames=("learner", "episodes"))
def train_and_test(
    progress: Progress, key: Array, bonus: Bonus, learner: Learner, episodes: int
) -> tuple[Progress, Float[Array, "2"]]:
    """Play and learn from `episodes` games, then test. Gives the test's score and agreement."""
    keys = jax.random.split(jax.random.fold_in(key, progress.episodes), 3)
    played = progress.episodes + jnp.arange(episodes)
    stored = jnp.minimum(played + 1, learner.buffer)[:, None]
    draws = (
        played,
        rules.draw_layouts(keys[0], episodes),
        _random_moves(keys[1], episodes, learner.epsilon),
        jax.random.randint(keys[2], (episodes, learner.batch), 0, stored),
    )
    idle = jnp.array([ENTRIES, ENTRIES, END, END, 0])

    def episode(carry: Learning, draw: tuple[Array, ...]) -> tuple[Learning, None]:
        table, adam, replay = carry
        number, layout, random, sample = draw
        policy, values = qtable.greedy(table, bonus)
        replay = replay.at[number % learner.buffer].set(play(policy, layout, random))
        batch = jnp.where(number >= learner.batch, replay[sample], idle)
        return (*update(table, adam, values, batch, learner.lr), replay), None

    (table, adam, replay), _ = lax.scan(episode, progress[:3], draws)
    rewards, choices = greedy_games(table, bonus)
    # Summed in whole sixths, so that equal scores are equal and the latest wins a tie.
    score = (rewards * (6 // rules.GOOD_BALLS)).sum() / (6 * len(rules.LAYOUTS))
    agreement = (choices == jnp.array(INTUITIVE)).mean()
    best = jnp.where(score >= progress.best_score, table, progress.best)
    best_score = jnp.maximum(score, progress.best_score)
    progress = Progress(table, adam, replay, progress.episodes + episodes, best, best_score)
    return progress, jnp.stack([score, agreement])
