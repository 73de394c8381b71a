"""A belief model at the table: what it makes of a game, and the hands that it draws."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from guiderail.envs.hanabi import rules
from guiderail.envs.hanabi.rules import MOVER, NONE, WAITER, State
from guiderail.envs.hanabi.variants import VARIANTS, Variant, VariantName
from guiderail.rl import weights
from guiderail.studies.hanabi.evaluation.search.belief_networks import (
    Evidence,
    Logits,
    Lstm,
    by_counts,
)
from guiderail.studies.hanabi.evaluation.search.settings import BeliefNetwork
from guiderail.studies.hanabi.learning import games
from guiderail.study import Settings

FILE = "belief.safetensors"
KEY = "guiderail.hanabi.belief"

Pick = Callable[[int, Logits], Array]  # the card to settle on for a slot


class Header(Settings):
    format: Literal[1] = 1
    variant: VariantName
    network: BeliefNetwork


class Surprise(NamedTuple):
    """At the mover's true cards, in nats, summed over its hand."""

    model: Float[Array, "games moves"]
    counts: Float[Array, "games moves"]
    cards: Int[Array, "games moves"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Belief:
    variant: Variant = field(metadata={"static": True})
    network: BeliefNetwork = field(metadata={"static": True})
    params: Any

    @classmethod
    def new(cls, variant: Variant, network: BeliefNetwork, key: Array) -> Self:
        def use_every_layer(net: Any) -> None:
            state = rules.init(variant, jnp.zeros(variant.cards, jnp.int32))
            net.guess(net.observe(net.blank_memory(), state, MOVER), state, [], None)

        return cls(
            variant, network, cls(variant, network, None).net.init(key, method=use_every_layer)
        )

    @property
    def net(self) -> Evidence | Lstm:
        return (Lstm if self.network.kind == "lstm" else Evidence)(self.variant, self.network.width)

    def observe(self, memory: Any, state: State, player: int) -> Any:
        """Called at every move, as MOVER or WAITER."""
        return self.net.apply(self.params, memory, state, player, method="observe")

    def hand(self, memory: Any, state: State, pick: Pick) -> tuple[Array, Array]:
        """The mover's cards, and the log chances that each was picked from."""
        cards: list[Array] = []
        chances, carry = [], None
        for slot in range(self.variant.hand):
            guessed: Any = self.net.apply(self.params, memory, state, cards, carry, method="guess")
            carry, logits = guessed
            chances.append(jax.nn.log_softmax(logits))
            cards.append(pick(slot, logits))
        return jnp.stack(cards), jnp.stack(chances)

    def surprise(self, played: games.Games) -> Surprise:
        def move(memories: tuple[Any, Any], state: State) -> tuple[Any, Surprise]:
            mover, waiter = memories
            mover, waiter = self.observe(mover, state, MOVER), self.observe(waiter, state, WAITER)
            true = state.hands.cards[MOVER]
            held = (true != NONE) & ~state.done
            guessed = self.hand(mover, state, lambda slot, _: true[slot])[1]
            counted = [by_counts(self.variant, state, n, [*true[:n]]) for n in range(len(true))]
            by_model, by_counting = (
                -jnp.sum(held[:, None] * jax.nn.one_hot(true, guessed.shape[1]) * chances)
                for chances in (guessed, jax.nn.log_softmax(jnp.stack(counted)))
            )
            return (waiter, mover), Surprise(by_model, by_counting, held.sum())

        blank = (self.net.blank_memory(),) * 2
        states = games.replay(self.variant, played)[0]
        return jax.vmap(lambda game: lax.scan(move, blank, game)[1])(states)


def save_belief(path: Path, belief: Belief) -> None:
    header = Header(variant=belief.variant.name, network=belief.network)
    weights.save_tree(path, belief.params, KEY, header)


def load_belief(path: Path) -> Belief:
    header = weights.read_header(path, KEY, Header, "Hanabi belief")
    shape = VARIANTS[header.variant], header.network
    like = jax.eval_shape(lambda: Belief.new(*shape, jax.random.key(0)))
    return Belief(*shape, weights.load_tree(path, like.params))
