"""Aerial wildfire suppression as an environment."""

from functools import lru_cache
from typing import Annotated, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space, spaces
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Bool
from pydantic import Field

from guiderail.envs.core import JaxEnv, State
from guiderail.envs.wildfire import camera, maps, picture, rules
from guiderail.envs.wildfire.island import BOUNDARY
from guiderail.envs.wildfire.measures import IMAGE, NO_TARGET, VECTOR, Frame
from guiderail.envs.wildfire.tasks import Rewards, Task, pay_for
from guiderail.io.settings import AnyCase

SIDE = 480  # pixels
FURTHEST = 1 + rules.SPEED / BOUNDARY + 1e-3  # a plane crashes a step past the boundary

_maps = lru_cache(maxsize=8)(maps.generate)


def _batch_of_one(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[None], tree)


class Wildfire(JaxEnv):
    """An action is two numbers: steering from -1 to 1, and a drop of water if above 0.

    An observation is HIVEX's: position, heading, tank, and the nearest fire in sight.
    """

    name: ClassVar = "wildfire"
    version: ClassVar = 0
    simultaneous: ClassVar = True

    task: Task = 0
    level: int = Field(1, ge=1, le=10)
    planes: int = Field(3, ge=1, le=6)
    rewards: Annotated[Rewards, AnyCase] = "document"
    random_village: bool = False
    camera: bool = False
    num_maps: int = Field(64, ge=1, le=10_000)
    map_seed: int = Field(0, ge=0)

    @property
    def agents(self) -> tuple[str, ...]:
        return tuple(f"plane_{at}" for at in range(self.planes))

    def observation_space(self) -> Space[Any]:
        vector = spaces.Box(-FURTHEST, FURTHEST, (VECTOR,), np.float32)
        image = spaces.Box(0, 1, IMAGE, np.float32)
        return spaces.Dict(vector=vector, image=image) if self.camera else vector

    def action_space(self) -> Space[Any]:
        return spaces.Box(-1, 1, (2,), np.float32)

    def finished(self, state: State) -> Bool[Array, " players"]:
        return jnp.asarray(state.game.finished)

    @property
    def _game(self) -> rules.Game:
        land = _maps(self.level, self.random_village, self.num_maps, self.map_seed)
        pay = jnp.array(pay_for(self.task, self.rewards), jnp.float32)
        return rules.Game(jax.tree.map(jnp.asarray, land), jnp.int32(self.task), pay)

    def _init(self, key: Array) -> rules.State:
        which, rest = jax.random.split(key)
        map = jax.random.randint(which, (), 0, self.num_maps)
        return rules.init(self._game, map, self.planes, rest)

    def _step(self, game: rules.State, action: Array) -> tuple[rules.State, Array]:
        """The rules step a whole batch much faster than `vmap` of them would."""

        def together(games: rules.State, actions: Array) -> tuple[rules.State, Array]:
            return rules.step(self._game, games, actions[..., 0], actions[..., 1] > 0)[::2]

        @custom_vmap
        def alone(*given: Any) -> Any:
            return jax.tree.map(lambda leaf: leaf[0], together(*_batch_of_one(given)))

        @alone.def_vmap
        def _(size: int, batched: list[Any], *given: Any) -> tuple[Any, Any]:
            def spread(leaf: Array, has_axis: bool) -> Array:
                return leaf if has_axis else jnp.broadcast_to(leaf, (size, *leaf.shape))

            result = together(*jax.tree.map(spread, list(given), batched))
            return result, jax.tree.map(lambda _: True, result)

        after: tuple[rules.State, Array] = alone(game, action.astype(jnp.float32))
        return after

    def _state(self, game: rules.State, rewards: Array) -> State:
        terminated, over = game.finished.all(), rules.is_over(game)
        flying = ~game.finished & ~over
        mask = jnp.stack([flying, flying & rules.may_drop(self._game, game)], axis=-1)
        return State(game, jnp.int32(0), rewards, terminated, over & ~terminated, mask)

    def _observe(self, game: rules.State, player: int | Array) -> Any:
        vector = rules.observe(_batch_of_one(game))[0, player]
        if not self.camera:
            return vector
        return {
            "image": camera.images(self._game, _batch_of_one(game))[0, player],
            "vector": vector,
        }

    def _render(self, game: rules.State) -> np.ndarray:
        vector, village = rules.observe(_batch_of_one(game))[0], self._game.maps.village[game.map]
        targets = np.full(self.planes, NO_TARGET)
        parts = game.forest.cells, vector, game.finished, targets, village, game.clock
        return np.array(picture.draw(Frame(*map(np.asarray, parts)), SIDE))
