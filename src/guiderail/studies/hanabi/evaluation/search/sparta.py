"""SPARTA: try each move on hands drawn from the belief, and let the blueprint finish the game."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int

from guiderail.envs.hanabi import knowledge, rules
from guiderail.envs.hanabi.rules import MOVER, NONE, WAITER, State
from guiderail.envs.hanabi.variants import Variant
from guiderail.studies.hanabi.evaluation.search.belief import Belief
from guiderail.studies.hanabi.evaluation.search.settings import Sparta
from guiderail.studies.hanabi.learning import games
from guiderail.studies.hanabi.learning.agents import Player, look_at_one

HOPELESS = 2  # standard errors below the margin, at which a move is dropped


class Mind(NamedTuple):
    """All that a searcher has. It is made from `blind` states alone."""

    state: State
    memory: Any  # the blueprint's
    partners: Any  # as imagined
    belief: Any
    liking: Array  # the blueprint's; minus infinity if illegal


def blind(state: State, player: int) -> State:
    """With that player's cards, and the deck, all the same card."""
    cards = state.hands.cards.at[player].min(0)
    return state._replace(deck=0 * state.deck, hands=state.hands._replace(cards=cards))


class Searcher:
    def __init__(self, blueprint: Player, belief: Belief, settings: Sparta) -> None:
        self._blueprint, self._belief, self._settings = blueprint, belief, settings
        memory = blueprint.blank_memory(1)
        self._memories = memory, memory, belief.net.blank_memory()
        self.departures = 0  # from the blueprint's move

    def look(self, state: State, player: int) -> None:
        """Called at every move, as MOVER or WAITER."""
        self._mind = _look(self._blueprint, self._belief, self._memories, state, player)
        self._memories = self._mind.memory, self._mind.partners, self._mind.belief

    def choose(self, key: Array) -> int:
        """After each heat, the better half of the moves that challenge the blueprint's go on."""
        settings, liking = self._settings, np.asarray(self._mind.liking)
        usual = int(liking.argmax())
        rivals = np.setdiff1d(np.flatnonzero(liking > -np.inf), usual)
        gains, best = np.zeros((0, len(rivals))), usual
        for heat in range(settings.rollouts // settings.heat):
            scores = self._scores(np.array([usual, *rivals]), jax.random.fold_in(key, heat))
            if scores is None:
                break
            gains = np.vstack([gains, scores[:, 1:] - scores[:, :1]])
            lead = gains.mean(axis=0) + settings.trust * (liking[rivals] - liking[usual])
            lead, error = lead - settings.margin, gains.std(axis=0) / len(gains) ** 0.5
            assured = lead - settings.standard_errors * error
            best = int(rivals[assured.argmax()]) if assured.max() > 0 else usual
            ahead = np.argsort(-lead, kind="stable")[: -(-len(rivals) // 2)]
            ahead = ahead[(lead + HOPELESS * error)[ahead] > 0]
            rivals, gains = rivals[ahead], gains[:, ahead]
            if not len(rivals):
                break
        self.departures += best != usual
        return best

    def _scores(self, moves: np.ndarray, key: Array) -> np.ndarray | None:
        """A row for each imagined game, or None if the belief gave too few possible hands."""
        size = self._settings.heat
        rows = size // len(moves)
        world, move = np.divmod(np.arange(size) % (rows * len(moves)), len(moves))
        scores, possible = _roll_out(
            self._blueprint, self._belief, self._mind, world, moves[move], key
        )
        return (
            np.asarray(scores)[: rows * len(moves)].reshape(rows, -1) if possible >= rows else None
        )


@partial(jax.jit, static_argnames="player")
def _look(blueprint: Player, belief: Belief, memories: Any, state: State, player: int) -> Mind:
    state = blind(state, player)
    memory, liking = look_at_one(belief.variant, blueprint, memories[0], state, player)
    partners, _ = look_at_one(belief.variant, blueprint, memories[1], state, 1 - player)
    return Mind(state, memory, partners, belief.observe(memories[2], state, player), liking)


def imagine(belief: Belief, mind: Mind, key: Array) -> tuple[State, Bool[Array, ""]]:
    """The game with a drawn hand and the other unseen cards shuffled, and whether it can be so."""
    variant, state = belief.variant, mind.state
    drawing, shuffling = jax.random.split(key)
    chance = jax.random.uniform(drawing, (variant.hand,), maxval=1 - 1e-6)

    def draw(slot: int, logits: Array) -> Array:
        return jnp.argmax(jnp.cumsum(jax.nn.softmax(logits)) > chance[slot])

    held = state.hands.cards[MOVER] != NONE
    cards = jnp.where(held, belief.hand(mind.belief, state, draw)[0], NONE)
    which = knowledge.one_hot(cards, variant.kinds_of_card)
    left = knowledge.unseen_counts(variant, state, MOVER) - which.sum(axis=0)
    hinted = knowledge.allowed(variant, rules.hand(state, MOVER))
    hands = state.hands._replace(cards=state.hands.cards.at[MOVER].set(cards))
    deck = rules.shuffled(variant, shuffling, left)
    return state._replace(deck=deck, hands=hands), (left >= 0).all() & (hinted | ~which).all()


@jax.jit
def _roll_out(
    blueprint: Player, belief: Belief, mind: Mind, world: Array, moves: Array, key: Array
) -> tuple[Int[Array, " rollouts"], Int[Array, ""]]:
    """The last score of each move in its world, and how many worlds were possible."""
    variant, size = belief.variant, len(moves)
    worlds, possible = jax.vmap(partial(imagine, belief, mind))(jax.random.split(key, size))
    chosen = jnp.nonzero(possible, size=size)[0][world]
    states = _advance(variant, jax.tree.map(lambda leaf: leaf[chosen], worlds), moves)
    theirs, mine = jax.tree.map(lambda x: jnp.repeat(x, size, axis=0), (mind.partners, mind.memory))

    def move(carry: tuple[State, Any, Any]) -> tuple[State, Any, Any]:
        states, mover, waiter = carry
        mover, liking = blueprint.look(mover, states, MOVER)
        waiter, _ = blueprint.look(waiter, states, WAITER)
        legal = jax.vmap(partial(rules.legal, variant))(states)
        actions = jnp.argmax(jnp.where(legal, liking, -jnp.inf), axis=-1)
        return _advance(variant, states, actions), waiter, mover

    last, *_ = lax.while_loop(lambda carry: ~carry[0].done.all(), move, (states, theirs, mine))
    return jax.vmap(rules.score)(last), possible.sum()


def _advance(variant: Variant, states: State, actions: Array) -> State:
    after: State = jax.vmap(partial(games.advance, variant, bomb_cost=1))(states, actions)[0]
    return after
