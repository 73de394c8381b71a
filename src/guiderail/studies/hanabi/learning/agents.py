"""A network at the table, and what any player must be able to do."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, Self, cast

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from guiderail.envs.hanabi import observation, rules
from guiderail.envs.hanabi.rules import State
from guiderail.envs.hanabi.variants import Variant
from guiderail.studies.hanabi.learning.network import Memory, Net
from guiderail.studies.hanabi.settings import Network

Liking = Float[Array, "games actions"]  # for each action, without the no-op
Seen = tuple[Array, Array | None]  # the private observation and, for an LSTM, the public one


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
        seen = private, public if network.memory_layers else None
        return cls(variant, network, agent.net.init(key, agent.blank_memory(1), *seen), bonus)

    @property
    def net(self) -> Net:
        shape = self.network
        return Net(shape.width, shape.layers, shape.memory_layers, self.variant.no_op + 1)

    def blank_memory(self, games: int) -> Memory:
        return self.net.blank_memory(games)

    def see(self, state: State, player: int) -> Seen:
        view = self.variant, self.network.observation, state, player
        public = observation.public(*view) if self.network.memory_layers else None
        return observation.private(*view), public

    def think(self, params: Any, seen: Seen) -> tuple[Array, Array]:
        """Logits or advantages, and values, for sequences that start with a blank memory."""
        return self._apply(params, self.blank_memory(len(seen[0])), seen)[1:]

    def _apply(self, params: Any, memory: Memory, seen: Seen) -> tuple[Memory, Array, Array]:
        return cast(tuple[Memory, Array, Array], self.net.apply(params, memory, *seen))

    def look(self, memory: Memory, states: State, player: int) -> tuple[Memory, Liking]:
        seen = jax.tree.map(
            lambda x: x[:, None], jax.vmap(partial(self.see, player=player))(states)
        )
        memory, choices, _ = self._apply(self.params, memory, seen)
        rows = jax.vmap(partial(rules.prior_row, self.variant))(states)
        return memory, choices[:, 0, :-1] + self.bonus[rows]
