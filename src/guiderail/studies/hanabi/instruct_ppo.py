"""instructPPO: PPO whose entropy bonus is replaced by the divergence from the prior."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from guiderail.rl import optimiser, ppo
from guiderail.rl.optimiser import Learning
from guiderail.studies.hanabi import games, rules
from guiderail.studies.hanabi.agents import Agent
from guiderail.studies.hanabi.rules import MOVER, State
from guiderail.studies.hanabi.settings import Ppo

Logits = Float[Array, "last_moves actions"]


class Progress(NamedTuple):
    learning: Learning
    tables: State | None  # games that go on from one round to the next


def begin(agent: Agent, settings: Ppo, key: Array) -> Progress:
    decks = games.deal(agent.variant, key, settings.games)
    tables = jax.vmap(partial(rules.init, agent.variant))(decks) if settings.moves else None
    return Progress(optimiser.begin(agent.params, settings), tables)


@partial(jax.jit, static_argnames="settings")
def train_round(
    progress: Progress,
    agent: Agent,
    settings: Ppo,
    prior: Logits,
    weights: ppo.Weights,
    bomb_cost: float,
    key: Array,
) -> Progress:
    agent = replace(agent, params=progress.learning.params)
    playing, shuffling = jax.random.split(key)
    if progress.tables is None:
        tables, (batch, judge) = None, _whole_games(agent, settings, prior, bomb_cost, playing)
    else:
        tables, batch, judge = _stream(agent, settings, prior, bomb_cost, playing, progress.tables)
    orders = ppo.shuffled(shuffling, len(batch.advantage), settings.epochs)
    return Progress(ppo.update(progress.learning, batch, judge, orders, settings, weights), tables)


def _stream(
    agent: Agent, settings: Ppo, prior: Logits, bomb_cost: float, key: Array, tables: State
) -> tuple[State, ppo.Batch, Any]:
    """For a network with no memory: only the mover looks, and the team is one stream of moves."""
    variant = agent.variant
    deals, choosing = jax.random.split(key)

    def think(params: Any, private: Array) -> tuple[Array, Array]:
        logits, values = agent.think(params, (private[:, None], None))
        return logits[:, 0, :-1], values[:, 0]

    def see(states: State) -> Array:
        return jax.vmap(lambda state: agent.see(state, MOVER)[0])(states)

    def move(states: State, draw: tuple[Array, Array]) -> tuple[State, Any]:
        dealing, chance = draw
        private, legal = see(states), jax.vmap(partial(rules.legal, variant))(states)
        logits, values = think(agent.params, private)
        log_policy = jax.nn.log_softmax(jnp.where(legal, logits, ppo.FORBIDDEN))
        # One random number a move. `categorical` draws one for every action.
        totals = jnp.cumsum(jnp.exp(log_policy), axis=-1)
        action = jnp.argmax(legal & (totals >= chance[:, None] * totals[:, -1:]), axis=-1)
        log_chance = jnp.take_along_axis(log_policy, action[:, None], axis=-1)[:, 0]
        step = partial(games.training_step, variant, bomb_cost=bomb_cost)
        after, rewards = jax.vmap(step)(states, action)
        inputs = private, legal, action, jax.vmap(partial(rules.prior_row, variant))(states)
        return games.restart(variant, dealing, after), (
            inputs,
            log_chance,
            values,
            rewards,
            after.done,
        )

    assert settings.moves
    chances = jax.random.uniform(choosing, (settings.moves, settings.games), maxval=1 - 1e-6)
    tables, steps = lax.scan(move, tables, (jax.random.split(deals, settings.moves), chances))
    inputs, log_chance, values, rewards, ended = steps
    last_value = think(agent.params, see(tables))[1]
    advantage = ppo.advantages(rewards, values, last_value, ended, settings.gamma, settings.gae)
    every = jnp.ones_like(ended)
    batch = ppo.Batch(inputs, log_chance, advantage, advantage + values, every, every)

    def judge(params: Any, inputs: Any) -> ppo.Judged:
        private, legal, action, rows = inputs
        return ppo.judge_choice(*think(params, private), legal, action, prior[rows])

    return tables, jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), batch), judge


def _whole_games(
    agent: Agent, settings: Ppo, prior: Logits, bomb_cost: float, key: Array
) -> tuple[ppo.Batch, Any]:
    """As in the paper: both players look at every move, and each one's game is an item."""
    dealing, choosing = jax.random.split(key)
    decks = games.deal(agent.variant, dealing, settings.games)

    def sample(key: Array, logits: Array, seat: int) -> Array:
        return jax.random.categorical(key, logits)

    played, _ = games.play(agent.variant, (agent, agent), decks, sample, choosing)
    inputs = jax.tree.map(lambda leaf: jnp.repeat(leaf, 2, axis=0), played)
    inputs = inputs, jnp.tile(jnp.arange(2), settings.games)
    with_no_op = jnp.pad(prior, ((0, 0), (0, 1)))

    def judge(params: Any, inputs: Any) -> ppo.Judged:
        lived = games.sequences(agent, *inputs, bomb_cost=bomb_cost)
        logits, values = agent.think(params, lived.seen)
        return ppo.judge_choice(
            logits, values, lived.legal, lived.actions, with_no_op[lived.prior_rows]
        )

    def as_played(inputs: Any) -> ppo.Batch:
        lived, judged = (
            games.sequences(agent, *inputs, bomb_cost=bomb_cost),
            judge(agent.params, inputs),
        )
        by_time = lived.rewards.T, judged.value.T, jnp.zeros(len(lived.live)), lived.ends.T
        advantage = ppo.advantages(*by_time, settings.gamma, settings.gae).T
        chosen = lived.actions != agent.variant.no_op
        target = advantage + judged.value
        return ppo.Batch(inputs, judged.log_chance, advantage, target, lived.live, chosen)

    # A minibatch at a time: a round's observations would take gigabytes.
    parts = jax.tree.map(lambda x: x.reshape(settings.minibatches, -1, *x.shape[1:]), inputs)
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), lax.map(as_played, parts)), judge
