"""The simulator as a `Backend`: a batch of envs, each of which starts again when it is over."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from guiderail.envs.wildfire import camera, rules
from guiderail.envs.wildfire.island import MAX_STEPS
from guiderail.envs.wildfire.maps import Maps
from guiderail.envs.wildfire.measures import Tally
from guiderail.envs.wildfire.rules import Game, State
from guiderail.envs.wildfire.tasks import pay_for
from guiderail.studies.wildfire.datasets import read_maps
from guiderail.studies.wildfire.learning.backend import View
from guiderail.studies.wildfire.settings import BASE_SEEDS, Phase, Scenario

TEST_ENVS = 64


def game_of(scenario: Scenario, maps: Maps) -> Game:
    pay = np.array(pay_for(scenario.task, scenario.rewards), np.float32)
    return jax.device_put(Game(maps, np.int32(scenario.task), pay))  # type: ignore[no-any-return,arg-type]


@dataclass(kw_only=True)
class Simulator:
    """Episode `e` is always flown in env `e % envs`, on map `e % maps`, with the same noise."""

    game: Game
    planes: int
    num_envs: int
    key: Array
    camera: bool = False
    episodes: int | None = None  # no limit, if not given
    one_at_a_time: bool = False  # for someone to watch each
    resumes: bool = True

    def start(self, first: int = 0) -> tuple[State, View]:
        state, episode = _idle(self.game, self.num_envs, self.planes), np.full(self.num_envs, -1)
        starts = range(first, first + (1 if self.one_at_a_time else self.num_envs))
        state, episode = self._begin(state, episode, starts)
        still = np.zeros((self.num_envs, self.planes), np.float32)
        return self._advance(state, episode, still, still > 0, np.ones(self.num_envs, bool))

    def step(
        self, state: State, view: View, steer: np.ndarray, drop: np.ndarray
    ) -> tuple[State, View]:
        episode = view.episode
        if view.over.any():
            if not self.one_at_a_time:
                state, episode = self._begin(state, episode, episode[view.over] + self.num_envs)
            elif view.over.all():
                state, episode = self._begin(state, episode, [episode.max() + 1])
        return self._advance(state, episode, steer, drop, view.over)

    def tally(self, state: State, env: int) -> Tally:
        return Tally(*np.asarray(_tally(self.game, state, np.int32(env))).tolist())

    def ground(self, state: State, env: int) -> np.ndarray:
        return np.array(np.asarray(state.forest.cells)[env])

    def _begin(self, state: State, episode: np.ndarray, starts: Any) -> tuple[State, np.ndarray]:
        episode = episode.copy()
        for start in starts:
            if self.episodes is None or start < self.episodes:
                episode[start % self.num_envs] = start
                state = _restart(self.game, state, self.key, np.int32(start))
        return state, episode

    def _advance(
        self, state: State, episode: np.ndarray, steer: Any, drop: Any, held: np.ndarray
    ) -> tuple[State, View]:
        state, seen = _step(self.game, state, steer, drop, held, self.camera)
        arrays = {name: np.asarray(array) for name, array in seen.items()}
        return state, View(**{"image": None, "episode": episode} | arrays)  # type: ignore[arg-type]


@partial(jax.jit, static_argnums=(1, 2))
def _idle(game: Game, num_envs: int, planes: int) -> State:
    one = jax.eval_shape(lambda: rules.init(game, jnp.int32(0), planes, jax.random.key(0)))
    blank: State = jax.tree.map(lambda leaf: jnp.zeros((num_envs, *leaf.shape), leaf.dtype), one)
    return blank._replace(clock=blank.clock + MAX_STEPS)


@partial(jax.jit, donate_argnums=1)
def _restart(game: Game, state: State, key: Array, episode: Array) -> State:
    num_envs, planes = state.tank.shape
    map = episode % len(game.maps.wind)
    fresh = rules.init(game, map, planes, jax.random.fold_in(key, episode))
    return jax.tree.map(lambda all, one: all.at[episode % num_envs].set(one), state, fresh)  # type: ignore[no-any-return]


@partial(jax.jit, donate_argnums=1, static_argnums=5)
def _step(
    game: Game, state: State, steer: Array, drop: Array, held: Array, images: bool
) -> tuple[State, dict[str, Array]]:
    """An env that is `held` has just started, and shows its first moment."""
    clock = state.clock
    stopped = state._replace(clock=jnp.where(held, MAX_STEPS, clock))
    state, vector, reward = rules.step(game, stopped, steer, drop)
    state = state._replace(clock=jnp.where(held, clock, state.clock))
    return state, {
        "vector": vector,
        "may_drop": rules.may_drop(game, state),
        "reward": reward,
        "finished": state.finished,
        "over": rules.is_over(state),
        "clock": state.clock,
        "village": game.maps.village[state.map],
    } | ({"image": camera.images(game, state)} if images else {})


@jax.jit
def _tally(game: Game, state: State, env: Array) -> Array:
    one = jax.tree.map(lambda leaf: leaf[env], state)
    return jnp.array(rules.tally(game, one), jnp.float32)


def opened(
    scenario: Scenario,
    phase: Phase,
    seed: int,
    camera: bool,
    operator: object,
    *,
    maps: Maps | Path,
    count: int,
) -> nullcontext[Simulator]:
    testing = phase == "test"
    simulator = Simulator(
        game=game_of(scenario, read_maps(maps) if isinstance(maps, Path) else maps),
        planes=scenario.planes,
        num_envs=min(count, TEST_ENVS) if testing else count,
        key=jax.random.fold_in(jax.random.key(BASE_SEEDS[phase]), seed),
        camera=camera,
        episodes=count if testing else None,
        one_at_a_time=testing and operator is not None,
    )
    return nullcontext(simulator)
