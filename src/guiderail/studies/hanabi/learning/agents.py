"""A network at the table, its file of weights, and what any player must be able to do."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol, Self, cast

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from guiderail.envs.hanabi import observation, rules
from guiderail.envs.hanabi.rules import State
from guiderail.envs.hanabi.variants import VARIANTS, Variant
from guiderail.rl.weights import load_tree, save_tree
from guiderail.studies.hanabi.learning.header import KEY, Header, read_header
from guiderail.studies.hanabi.learning.network import Memory, Net
from guiderail.studies.hanabi.settings import Network

Liking = Float[Array, "games actions"]  # for each action, without the no-op
Observation = tuple[Array, Array | None]  # the private observation and, for an LSTM, the public one


class Player(Protocol):
    """A tree of arrays, so that it can be an argument of a compiled function."""

    def blank_memory(self, games: int) -> Any: ...

    def look(self, memory: Any, states: State, player: int) -> tuple[Any, Liking]:
        """Called at every move, as MOVER or WAITER."""


def look_at_one(
    variant: Variant, who: Player, memory: Any, state: State, player: int
) -> tuple[Any, Float[Array, " actions"]]:
    """`look` for a single game. An illegal action's liking is minus infinity."""
    memory, liking = who.look(memory, jax.tree.map(lambda leaf: leaf[None], state), player)
    return memory, jnp.where(rules.legal(variant, state), liking[0], -jnp.inf)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Agent:
    variant: Variant = field(metadata={"static": True})
    network: Network = field(metadata={"static": True})
    params: Any
    bonus: Float[Array, "last_moves actions"]  # instructQ's lambda * beta * prior; else zeros

    @classmethod
    def new(cls, variant: Variant, network: Network, key: Array) -> Self:
        bonus = jnp.zeros((len(variant.last_moves), variant.no_op))
        agent = cls(variant, network, None, bonus)
        private, public = (
            jnp.zeros((1, 1, n)) for n in observation.sizes(variant, network.observation)
        )
        obs = private, public if network.memory_layers else None
        return cls(variant, network, agent.net.init(key, agent.blank_memory(1), *obs), bonus)

    @property
    def net(self) -> Net:
        shape = self.network
        return Net(shape.width, shape.layers, shape.memory_layers, self.variant.no_op + 1)

    def blank_memory(self, games: int) -> Memory:
        return self.net.blank_memory(games)

    def observe(self, state: State, player: int) -> Observation:
        view = self.variant, self.network.observation, state, player
        public = observation.public(*view) if self.network.memory_layers else None
        return observation.private(*view), public

    def unroll(self, params: Any, obs: Observation) -> tuple[Array, Array]:
        """Logits or advantages, and values, for sequences that start with a blank memory."""
        return self._apply(params, self.blank_memory(len(obs[0])), obs)[1:]

    def _apply(self, params: Any, memory: Memory, obs: Observation) -> tuple[Memory, Array, Array]:
        return cast(tuple[Memory, Array, Array], self.net.apply(params, memory, *obs))

    def look(self, memory: Memory, states: State, player: int) -> tuple[Memory, Liking]:
        obs = jax.tree.map(
            lambda x: x[:, None], jax.vmap(partial(self.observe, player=player))(states)
        )
        memory, choices, _ = self._apply(self.params, memory, obs)
        rows = jax.vmap(partial(rules.prior_row, self.variant))(states)
        return memory, choices[:, 0, :-1] + self.bonus[rows]


def _tree(agent: Agent) -> dict[str, Any]:
    return {**agent.params, "bonus": agent.bonus}


def save_agent(path: Path, agent: Agent, instruction: str = "") -> None:
    header = Header(variant=agent.variant.name, network=agent.network, instruction=instruction)
    save_tree(path, _tree(agent), KEY, header)


def load_agent(path: Path, variant: str | None = None) -> Agent:
    header = read_header(path, variant)
    shape = VARIANTS[header.variant], header.network
    tree = load_tree(path, _tree(jax.eval_shape(lambda: Agent.new(*shape, jax.random.key(0)))))
    return Agent(*shape, {"params": tree["params"]}, tree["bonus"])
