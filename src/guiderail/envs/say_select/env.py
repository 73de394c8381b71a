"""Say-Select as an environment."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space, spaces
from jaxtyping import Array

from guiderail.envs.core import JaxEnv, State
from guiderail.envs.say_select import rules
from guiderail.envs.say_select.convention import BALLS, CHOICES, NUMBERS, QUIT

SPEAKER = 0


class SaySelect(JaxEnv):
    """An action is a number from 1 to 5. The listener may also quit, with 0.

    An observation has the balls that pay (zeros for the listener), and then the last number said
    and the last ball picked, each one-hot with 0 for none. An illegal move ends the game at -1.
    """

    name: ClassVar = "say_select"
    version: ClassVar = 0
    render_modes: ClassVar = ("ansi", "human", "rgb_array")

    @property
    def agents(self) -> tuple[str, ...]:
        return "speaker", "listener"

    def observation_space(self) -> Space[Any]:
        return spaces.Box(0, 1, (BALLS + 2 * len(CHOICES),), np.float32)

    def action_space(self) -> Space[Any]:
        return spaces.Discrete(len(CHOICES))

    def _init(self, key: Array) -> rules.State:
        return rules.init(rules.draw_layouts(key, 1)[0])

    def _legal(self, game: rules.State) -> Array:
        return ((jnp.array(CHOICES) != QUIT) | (game.turn % 2 != SPEAKER)) & ~game.done

    def _step(self, game: rules.State, action: Array) -> tuple[rules.State, Array]:
        legal = (self._legal(game) & (jnp.array(CHOICES) == action)).any()
        after, reward = rules.step(game, action.astype(jnp.int32))
        return after._replace(done=after.done | ~legal), jnp.where(legal, reward, -1)

    def _state(self, game: rules.State, rewards: Array) -> State:
        return State(game, game.turn % 2, rewards, game.done, jnp.bool_(False), self._legal(game))

    def _observe(self, game: rules.State, player: int | Array) -> Array:
        good = (game.good >> jnp.arange(BALLS) & 1) * (player == SPEAKER)
        last = jax.nn.one_hot(jnp.stack([game.said, game.picked]), len(CHOICES))
        return jnp.concatenate([good, last.ravel()], dtype=jnp.float32)

    def _render(self, game: rules.State) -> str:
        good = ", ".join(str(ball) for ball in NUMBERS if game.good >> (ball - 1) & 1)
        turn = "the game is over" if game.done else f"the {self.agents[game.turn % 2]} is to move"
        return (
            f"Balls that pay: {good or 'none'}\n"
            f"Last said: {game.said or 'nothing'}. Last picked: {game.picked or 'nothing'}\n"
            f"After {game.turn} of {rules.MOVES} moves, {turn}"
        )
