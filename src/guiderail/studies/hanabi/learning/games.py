"""Whole games between two players. A game is kept as its deck and moves, and replayed on need."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from guiderail.envs.hanabi import rules
from guiderail.envs.hanabi.rules import MOVER, WAITER, State
from guiderail.envs.hanabi.variants import Variant
from guiderail.studies.hanabi.evaluation.search.settings import Believing
from guiderail.studies.hanabi.learning.agents import Agent, Liking, Observation, Player
from guiderail.studies.hanabi.settings import Q

EPSILON_LEVELS = 80

# Given a key, each action's liking (minus infinity if illegal), and the seat.
Chooser = Callable[[Array, Liking, int], Int[Array, " games"]]
RANDOM_GAMES = 1000


class Games(NamedTuple):
    decks: Int[Array, "games cards"]
    actions: Int[Array, "games moves"]  # seat 0 has the even ones; the no-op pads the end


class Sequences(NamedTuple):
    """Games as one player lived them, with games and moves as the first axes."""

    obs: Observation
    legal: Bool[Array, "games moves actions"]  # only the no-op, while waiting
    prior_rows: Int[Array, "games moves"]
    actions: Int[Array, "games moves"]
    rewards: Float[Array, "games moves"]
    live: Bool[Array, "games moves"]  # false after the end
    ends: Bool[Array, "games moves"]  # true from the last move on


def deal(variant: Variant, key: Array, games: int) -> Int[Array, "games cards"]:
    return jax.vmap(partial(rules.shuffled, variant))(jax.random.split(key, games))


def where(condition: Array, one: Any, other: Any) -> Any:
    """Between two trees, by a condition on their first axes."""

    def pick(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(condition, range(condition.ndim, a.ndim)), a, b)

    return jax.tree.map(pick, one, other)


def restart(variant: Variant, key: Array, states: State) -> State:
    """Begin a new game wherever one is done.

    A shuffle costs more than a move, and few games end at once. So decks are dealt a handful at a
    time, for as long as a finished game is left.
    """
    count = len(states.done)
    handful = max(1, count // 32)

    def more(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, decks, waiting = carry
        key, dealing = jax.random.split(key)
        (places,) = jnp.nonzero(waiting, size=handful, fill_value=count)
        decks = decks.at[places].set(deal(variant, dealing, handful), mode="drop")
        return key, decks, waiting.at[places].set(False, mode="drop")

    _, decks, _ = lax.while_loop(
        lambda carry: carry[2].any(), more, (key, states.deck, states.done)
    )
    restarted: State = where(states.done, jax.vmap(partial(rules.init, variant))(decks), states)
    return restarted


def training_step(
    variant: Variant, state: State, action: Array, bomb_cost: Array | float
) -> tuple[State, Array]:
    """A game that runs to the cap on moves ends, and forfeits its score like a bomb-out."""
    after, reward = rules.step(variant, state, action)
    capped = ~after.done & (after.moves >= variant.max_moves)
    reward = jnp.where(capped, -rules.score(state), reward)
    return after._replace(done=after.done | capped), jnp.where(reward < 0, bomb_cost, 1) * reward


def advance(variant: Variant, state: State, action: Array, bomb_cost: Array | float) -> Any:
    after, reward = training_step(variant, state, action, bomb_cost)
    return where(state.done, state, after), jnp.where(state.done, 0, reward)


def greedy(key: Array, liking: Liking, seat: int) -> Int[Array, " games"]:
    return jnp.argmax(liking, axis=-1)


def play(
    variant: Variant, players: tuple[Player, Player], decks: Array, choose: Chooser, key: Array
) -> tuple[Games, State]:
    """The first player starts. Also gives the last states."""

    def turn(carry: Any, keys: Array) -> tuple[Any, Array]:
        states, *memories = carry
        actions = []
        for seat in (0, 1):
            memories[seat], liking = players[seat].look(memories[seat], states, MOVER)
            memories[1 - seat], _ = players[1 - seat].look(memories[1 - seat], states, WAITER)
            legal = jax.vmap(partial(rules.legal, variant))(states)
            action = choose(keys[seat], jnp.where(legal, liking, -jnp.inf), seat)
            actions.append(jnp.where(states.done, variant.no_op, action))
            states, _ = jax.vmap(partial(advance, variant, bomb_cost=1))(states, action)
        return [states, *memories], jnp.stack(actions)

    first = jax.vmap(partial(rules.init, variant))(decks)
    start = [first, *(player.blank_memory(len(decks)) for player in players)]
    (last, *_), actions = lax.scan(turn, start, jax.random.split(key, (variant.max_moves // 2, 2)))
    return Games(decks, actions.reshape(variant.max_moves, -1).T), last


def explore(variant: Variant, player: Player, settings: Q | Believing, key: Array) -> Games:
    """Self-play in which each seat of each game has its own chance of a random move."""
    dealing, levels, choosing = jax.random.split(key, 3)
    level = jax.random.randint(levels, (2, settings.games), 0, EPSILON_LEVELS)
    epsilon = settings.epsilon ** (1 + settings.epsilon_spread * level / (EPSILON_LEVELS - 1))

    def choose(key: Array, liking: Liking, seat: int) -> Array:
        whether, which = jax.random.split(key)
        random = jax.random.categorical(which, jnp.where(liking > -jnp.inf, 0.0, -jnp.inf))
        explores = jax.random.uniform(whether, random.shape) < epsilon[seat]
        return jnp.where(explores, random, jnp.argmax(liking, axis=-1))

    decks = deal(variant, dealing, settings.games)
    return play(variant, (player, player), decks, choose, choosing)[0]


def replay(variant: Variant, games: Games, bomb_cost: Array | float = 1) -> tuple[State, Array]:
    """The state before each move, and the reward for it."""

    def one(deck: Array, actions: Array) -> tuple[State, Array]:
        def move(state: State, action: Array) -> tuple[State, tuple[State, Array]]:
            after, reward = advance(variant, state, action, bomb_cost)
            return after, (state, reward)

        return lax.scan(move, rules.init(variant, deck), actions)[1]

    return jax.vmap(one)(*games)


def each_move(function: Callable[[State], Any]) -> Callable[[State], Any]:
    return jax.vmap(jax.vmap(function))


def sequences(agent: Agent, games: Games, seats: Array, *, bomb_cost: Array | float) -> Sequences:
    variant = agent.variant
    states, rewards = replay(variant, games, bomb_cost)
    moving = (jnp.arange(variant.max_moves) % 2 == seats[:, None]) & ~states.done
    views = (each_move(partial(agent.observe, player=player))(states) for player in (MOVER, WAITER))
    legal = each_move(partial(rules.legal, variant))(states) & moving[..., None]
    return Sequences(
        obs=where(moving, *views),
        legal=jnp.concatenate([legal, ~moving[..., None]], axis=-1),
        prior_rows=each_move(partial(rules.prior_row, variant))(states),
        actions=jnp.where(moving, games.actions, variant.no_op),
        rewards=rewards,
        live=~states.done,
        ends=jnp.pad(states.done[:, 1:], ((0, 0), (0, 1)), constant_values=True),
    )


@cache
def visits(variant: Variant) -> Int[np.ndarray, " last_moves"]:
    """How often each last move is answered in random play."""

    def move(carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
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

    games = jax.jit(jax.vmap(game))(jax.random.split(jax.random.key(0), RANDOM_GAMES))
    return np.asarray(games.sum(axis=0))
