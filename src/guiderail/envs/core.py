"""The one pure interface of the simulators that are written in JAX."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space
from jaxtyping import Array, Bool, Float, Int

from guiderail.io.settings import Settings


class State(NamedTuple):
    """One environment at one moment. It is a tree of arrays.

    Attributes:
        game: The simulator's own state, with what no player can see.
        current_player: Who moves next. It stays 0 where all move at once.
        rewards: Each player's, for the step that led here.
        terminated: Whether the episode has ended by its rules.
        truncated: Whether time ran out.
        legal_action_mask: Of the current player. Where all move at once, it has a row for each.
    """

    game: Any
    current_player: Int[Array, ""]
    rewards: Float[Array, " players"]
    terminated: Bool[Array, ""]
    truncated: Bool[Array, ""]
    legal_action_mask: Bool[Array, "... actions"]


class JaxEnv(Settings):
    """An environment as pure functions, which `jit` and `vmap` take. Its fields are its options.

    Attributes:
        name: As `make` takes it.
        version: It goes up whenever the same key and actions could give another result.
        simultaneous: Whether all players act in each step.
        render_modes: Those that `make` takes.
    """

    name: ClassVar[str]
    version: ClassVar[int]
    simultaneous: ClassVar[bool] = False
    render_modes: ClassVar[tuple[str, ...]] = ("rgb_array",)

    @property
    def id(self) -> str:
        """Its name and version, such as `hanabi-v0`."""
        return f"{self.name}-v{self.version}"

    @property
    @abstractmethod
    def agents(self) -> tuple[str, ...]:
        """The players' names, in the order of their numbers."""

    @abstractmethod
    def observation_space(self) -> Space[Any]:
        """Of one player."""

    @abstractmethod
    def action_space(self) -> Space[Any]:
        """Of one player."""

    def init(self, key: Array) -> State:
        """The start of an episode. `key` decides all the chance in it."""
        return self._state(self._init(key), jnp.zeros(len(self.agents)))

    def step(self, state: State, action: Any) -> State:
        """The next state. One that has ended stays as it is, and pays nothing more.

        Args:
            action: The current player's. Where all move at once, it has a row for each.
        """
        game, reward = self._step(state.game, jnp.asarray(action))
        rewards, over = jnp.zeros(len(self.agents)) + reward, state.terminated | state.truncated

        def unless_over(old: Array, new: Array) -> Array:
            return old if old is new else jnp.where(over, old, new)  # a map need not be copied

        game = jax.tree.map(unless_over, state.game, game)
        return self._state(game, jnp.where(over, 0, rewards))

    def observe(self, state: State, player: int | Array | None = None) -> Any:
        """What a player sees. `player` is its number, and by default the current player's."""
        return self._observe(state.game, state.current_player if player is None else player)

    def render(self, state: State) -> np.ndarray | str:
        """A picture of one environment or, for a card game, a text. It is not for `jit`."""
        return self._render(state.game)

    def finished(self, state: State) -> Bool[Array, " players"]:
        """The players whose own episode has terminated, which may be before the others'."""
        return jnp.full(len(self.agents), state.terminated)

    @abstractmethod
    def _init(self, key: Array) -> Any: ...

    @abstractmethod
    def _step(self, game: Any, action: Array) -> tuple[Any, Array]:
        """The next game, and one reward for all players or one for each."""

    @abstractmethod
    def _state(self, game: Any, rewards: Array) -> State: ...

    @abstractmethod
    def _observe(self, game: Any, player: int | Array) -> Any: ...

    @abstractmethod
    def _render(self, game: Any) -> np.ndarray | str: ...
