"""One excavator on Terra's sites, as an environment."""

from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import Space, spaces
from jaxtyping import Array, Int
from pydantic import Field

from guiderail.envs.core import JaxEnv, State
from guiderail.envs.excavation import bits, picture, rewards, rules, sight
from guiderail.envs.excavation.features import features
from guiderail.envs.excavation.generators import generate
from guiderail.envs.excavation.machine import ACTIONS, DIRECTIONS, REMEMBERED
from guiderail.envs.excavation.site import (
    LARGE_LEVELS,
    MAX_SIZE,
    SIZE,
    Level,
    Map,
    Snapshot,
    max_steps,
)
from guiderail.envs.excavation.training_maps import TrainingMaps, training_maps
from guiderail.envs.interfaces.single_agent import SingleAgentEnv
from guiderail.envs.registry import checked
from guiderail.io.settings import AnyCase, Count


class Game(NamedTuple):
    state: rules.State
    steps: Int[Array, ""]


@lru_cache(maxsize=8)
def _maps(level: str, count: int, seed: int) -> TrainingMaps:
    sites = [generate(level, seed, number) for number in range(1, count + 1)]
    return training_maps({level: sites}, mirrored=False, seed=seed)


class Excavation(JaxEnv):
    """The actions are Terra's: drive, turn the base or turn the cabin either way, and the bucket.

    An action that the mask leaves out fails, at a small cost. An episode terminates on success.
    """

    name: ClassVar = "excavation"
    version: ClassVar = 0

    level: Level = "single"
    observation: Annotated[Literal["terra", "features"], AnyCase] = "terra"
    rewards: Annotated[Literal["dense", "sparse", "shaped"], AnyCase] = "dense"
    max_steps: Count | None = None  # Terra's, if not given
    num_maps: int = Field(64, ge=1, le=10_000)
    map_seed: int = Field(0, ge=0)

    @property
    def agents(self) -> tuple[str, ...]:
        return ("excavator",)

    def observation_space(self) -> Space[Any]:
        if self.observation == "features":
            obs = jax.eval_shape(lambda key: self.observe(self.init(key)), jax.random.key(0))
            return spaces.Box(-1, 1, obs.shape, np.float32)
        size = MAX_SIZE if self.level in LARGE_LEVELS else SIZE
        highest = np.array([size, size, DIRECTIONS, DIRECTIONS, 1, size**2], np.float32)
        return spaces.Dict(
            agent=spaces.Box(0, highest, dtype=np.float32),
            history=spaces.Box(0, ACTIONS - 1, (REMEMBERED,), np.float32),
            local=spaces.Box(-128, 127, (6, DIRECTIONS), np.float32),
            maps=spaces.Box(-1, 1, (3, size, size), np.float32),
        )

    def action_space(self) -> Space[Any]:
        return spaces.Discrete(ACTIONS)

    def _init(self, key: Array) -> Game:
        maps = jax.tree.map(jnp.asarray, _maps(self.level, self.num_maps, self.map_seed))
        return Game(maps.start(0, jax.random.randint(key, (), 0, 2**31 - 1)), jnp.int32(0))

    def _step(self, game: Game, action: Array) -> tuple[Game, Array]:
        before, action = game.state, action.astype(jnp.int32)
        after, effect = rules.step(before, action)
        if self.rewards == "shaped":
            reward = rewards.shaped_reward(before, after, effect)
        else:
            sparse = self.rewards == "sparse"
            reward = rewards.reward(before, action, effect, rules.succeeded(after), sparse)
        return Game(after, game.steps + 1), reward

    def _state(self, game: Game, rewards: Array) -> State:
        success = rules.succeeded(game.state)
        out_of_time = game.steps >= (self.max_steps or max_steps(self.level) + 1)
        mask = rules.allowed(game.state, rules.surroundings(game.state))
        return State(game, jnp.int32(0), rewards, success, out_of_time & ~success, mask)

    def _observe(self, game: Game, player: int | Array) -> Any:
        if self.observation == "terra":
            obs = sight.observe(game.state)
            names = ("agent", "history", "local", "maps")
            return {name: getattr(obs, name).astype(jnp.float32) for name in names}
        # Each direction is counted from the arm, and then again from the base.
        found = features(game.state, rules.surroundings(game.state))
        rows = jnp.concatenate([found.around, found.usable.T], axis=1)
        turned = [jnp.roll(rows, -start, axis=0).ravel() for start in (found.arm, found.base)]
        return jnp.concatenate([*turned, found.overall]).clip(-1, 1)

    def _render(self, game: Game) -> np.ndarray:
        site, ground, machine = game.state
        boards = jnp.stack([site.dig, site.zone, site.obstacle, rules.dumpable(site, ground)])
        dig, zone, obstacle, dumpable = np.asarray(bits.unpack(boards))
        terrain, axes = np.asarray(rules.terrain(ground)), np.asarray(site.axes)
        map = Map(zone.astype(int) - dig, obstacle, dumpable, terrain, axes)
        pose = np.array([[*machine.at, machine.base, machine.cabin, machine.load]])
        return np.array(picture.draw(Snapshot(map, pose), picture.PIXELS // map.size))


class ExcavationEnv(SingleAgentEnv):
    metadata = {"render_modes": list(Excavation.render_modes)}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        super().__init__(checked(Excavation, options, Excavation.name), render_mode)
