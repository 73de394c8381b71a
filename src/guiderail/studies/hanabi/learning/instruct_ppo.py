"""instructPPO: PPO whose entropy bonus is replaced by the divergence from the prior."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from guiderail.envs.hanabi import rules
from guiderail.envs.hanabi.rules import MOVER, State
from guiderail.rl import optimiser, ppo
from guiderail.rl.optimiser import TrainState
from guiderail.studies.hanabi.learning import games
from guiderail.studies.hanabi.learning.agents import Agent
from guiderail.studies.hanabi.settings import Ppo

Logits = Float[Array, "last_moves actions"]


class Progress(NamedTuple):
    learning: TrainState
    tables: State | None  # games that go on from one iteration to the next


def begin(agent: Agent, settings: Ppo, key: Array) -> Progress:
    decks = games.deal(agent.variant, key, settings.games)
    tables = jax.vmap(partial(rules.init, agent.variant))(decks) if settings.moves else None
    return Progress(optimiser.init(agent.params, settings), tables)


@partial(jax.jit, static_argnames="settings")
def train_iteration(
    progress: Progress,
    agent: Agent,
    settings: Ppo,
    prior: Logits,
    coefficients: ppo.Coefficients,
    order: Array,
    bomb_cost: float,
    playing: Array,
) -> tuple[Progress, ppo.Diagnostics]:
    agent = replace(agent, params=progress.learning.params)
    if progress.tables is None:
        tables, (batch, evaluate) = None, _whole_games(agent, settings, prior, bomb_cost, playing)
    else:
        tables, batch, evaluate = _stream(
            agent, settings, prior, bomb_cost, playing, progress.tables
        )
    state, diagnostics = ppo.update(
        progress.learning, batch, evaluate, order, settings, coefficients
    )
    return Progress(state, tables), diagnostics


def _stream(
    agent: Agent, settings: Ppo, prior: Logits, bomb_cost: float, key: Array, tables: State
) -> tuple[State, ppo.Batch, Any]:
    """For a network with no memory: only the mover looks, and the team is one stream of moves."""
    variant = agent.variant
    deals, choosing = jax.random.split(key)

    def unroll(params: Any, private: Array) -> tuple[Array, Array]:
        logits, values = agent.unroll(params, (private[:, None], None))
        return logits[:, 0, :-1], values[:, 0]

    def observe(states: State) -> Array:
        return jax.vmap(lambda state: agent.observe(state, MOVER)[0])(states)

    def move(states: State, draw: tuple[Array, Array]) -> tuple[State, ppo.Transition]:
        dealing, uniform = draw
        private, legal = observe(states), jax.vmap(partial(rules.legal, variant))(states)
        logits, values = unroll(agent.params, private)
        log_policy = jax.nn.log_softmax(jnp.where(legal, logits, ppo.FORBIDDEN))
        # One random number a move: `categorical` draws one for every action. On a CPU, this
        # product is quicker than `cumsum`.
        totals = jnp.dot(jnp.exp(log_policy), jnp.tri(variant.no_op).T, precision="highest")
        action = jnp.argmax(legal & (totals >= uniform[:, None] * totals[:, -1:]), axis=-1)
        log_prob = jnp.take_along_axis(log_policy, action[:, None], axis=-1)[:, 0]
        step = partial(games.training_step, variant, bomb_cost=bomb_cost)
        after, rewards = jax.vmap(step)(states, action)
        inputs = private, legal, action, jax.vmap(partial(rules.prior_row, variant))(states)
        transition = ppo.Transition(inputs, log_prob, values, rewards, after.done)
        return games.restart(variant, dealing, after), transition

    def value(states: State) -> Array:
        return unroll(agent.params, observe(states))[1]

    assert settings.moves
    uniform = jax.random.uniform(choosing, (settings.moves, settings.games), maxval=1 - 1e-6)
    noise = jax.random.split(deals, settings.moves), uniform
    tables, batch, _ = ppo.collect(move, value, tables, noise, settings)

    def evaluate(params: Any, inputs: Any) -> ppo.PolicyOutput:
        private, legal, action, rows = inputs
        return ppo.categorical(*unroll(params, private), legal, action, prior[rows])

    return tables, batch, evaluate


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

    def evaluate(params: Any, inputs: Any) -> ppo.PolicyOutput:
        lived = games.sequences(agent, *inputs, bomb_cost=bomb_cost)
        logits, values = agent.unroll(params, lived.obs)
        return ppo.categorical(
            logits, values, lived.legal, lived.actions, with_no_op[lived.prior_rows]
        )

    def as_played(inputs: Any) -> ppo.Batch:
        lived, output = (
            games.sequences(agent, *inputs, bomb_cost=bomb_cost),
            evaluate(agent.params, inputs),
        )
        by_time = lived.rewards.T, output.value.T, jnp.zeros(len(lived.live)), lived.ends.T
        advantage = ppo.advantages(*by_time, settings.gamma, settings.gae_lambda).T
        chosen = lived.actions != agent.variant.no_op
        target = advantage + output.value
        return ppo.Batch(inputs, output.log_prob, advantage, target, lived.live, chosen)

    # A minibatch at a time: an iteration's observations would take gigabytes.
    parts = jax.tree.map(lambda x: x.reshape(settings.minibatches, -1, *x.shape[1:]), inputs)
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), lax.map(as_played, parts)), evaluate
