"""Two-player Hanabi as an environment."""

from functools import partial
from typing import Annotated, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space, spaces
from jaxtyping import Array

from guiderail.envs.core import JaxEnv, State
from guiderail.envs.hanabi import observation, rules
from guiderail.envs.hanabi.observation import Form
from guiderail.envs.hanabi.rules import MOVER, NONE, WAITER
from guiderail.envs.hanabi.variants import COLOUR_LETTERS, RANKS, VARIANTS, Variant, VariantName
from guiderail.io.settings import AnyCase


class Hanabi(JaxEnv):
    """Actions and the canonical observation are those of the Hanabi Learning Environment.

    Both players are paid the change in score. An illegal move loses the game, and its score.
    """

    name: ClassVar = "hanabi"
    version: ClassVar = 0
    render_modes: ClassVar = ("ansi", "human", "rgb_array")

    variant: Annotated[VariantName, AnyCase] = "full"
    observation: Annotated[Form, AnyCase] = "canonical"

    @property
    def _rules(self) -> Variant:
        return VARIANTS[self.variant]

    @property
    def agents(self) -> tuple[str, ...]:
        return "player_0", "player_1"

    def observation_space(self) -> Space[Any]:
        worked_out = self.observation in observation.WORKED_OUT
        high = self._rules.hand / 2 if worked_out else 1  # cards that a hint tells
        return spaces.Box(0, high, observation.sizes(self._rules, self.observation)[:1], np.float32)

    def action_space(self) -> Space[Any]:
        return spaces.Discrete(len(self._rules.actions))

    def _init(self, key: Array) -> rules.State:
        return rules.init(self._rules, rules.shuffled(self._rules, key))

    def _step(self, game: rules.State, action: Array) -> tuple[rules.State, Array]:
        mask = rules.legal(self._rules, game)
        legal = (mask & (jnp.arange(len(mask)) == action)).any()
        played, _ = rules.step(self._rules, game, action.astype(jnp.int32))
        lost = game._replace(lives=0 * game.lives, done=jnp.bool_(True))
        after = jax.tree.map(lambda one, other: jnp.where(legal, one, other), played, lost)
        return after, rules.score(after) - rules.score(game)

    def _state(self, game: rules.State, rewards: Array) -> State:
        mask = rules.legal(self._rules, game)
        return State(game, game.moves % 2, rewards, game.done, jnp.bool_(False), mask)

    def observe(self, state: State, player: int | Array | None = None) -> Any:
        if player is None:  # half the work
            return observation.private(self._rules, self.observation, state.game, MOVER)
        return super().observe(state, player)

    def _observe(self, game: rules.State, player: int | Array) -> Array:
        see = partial(observation.private, self._rules, self.observation, game)
        return jnp.where(player == game.moves % 2, see(MOVER), see(WAITER))

    def _render(self, game: rules.State) -> str:
        def named(cards: Any) -> str:
            held = (divmod(card, RANKS) for card in cards.tolist() if card != NONE)
            return (
                " ".join(f"{COLOUR_LETTERS[colour]}{rank + 1}" for colour, rank in held) or "none"
            )

        stacks = zip(COLOUR_LETTERS, game.stacks.tolist(), strict=False)
        lines = [
            f"Score {rules.score(game)}, hints {game.hints}, lives {game.lives}, "
            f"deck {self._rules.cards - game.drawn}{', game over' * bool(game.done)}",
            f"Stacks: {' '.join(f'{colour}{height}' for colour, height in stacks)}",
            f"Discards: {named(np.repeat(np.arange(len(game.discards)), game.discards))}",
        ]
        for player, agent in enumerate(self.agents):
            seat = int(player != game.moves % 2)
            turn = " (to move)" * (seat == MOVER and not game.done)
            lines.append(f"{agent}: {named(game.hands.cards[seat])}{turn}")
        return "\n".join(lines)
