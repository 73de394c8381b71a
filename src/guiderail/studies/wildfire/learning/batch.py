"""The simulator as a `Backend`: a batch of envs, each of which starts again when it is over."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial
from jaxtyping import Array

from guiderail.envs.wildfire import camera, rules
from guiderail.envs.wildfire.island import MAX_STEPS
from guiderail.envs.wildfire.maps import Maps
from guiderail.envs.wildfire.measures import Tally
from guiderail.envs.wildfire.rules import Game, State
from guiderail.envs.wildfire.tasks import pay_for
from guiderail.studies.wildfire.datasets import read_maps
from guiderail.studies.wildfire.guidance.intervention import override, reporting
from guiderail.studies.wildfire.learning.backend import Move, View
from guiderail.studies.wildfire.learning.flight import Flight, Trace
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
        return self._advance(*self._renewed(state, view), steer, drop, view.over)

    def cruise(
        self, flight: Flight, pilot: Partial, trace: Any, span: tuple[int, int], guided: bool
    ) -> tuple[Flight, Any, int]:
        state, episode = self._renewed(flight.state, flight.view)
        crew = flight.crew._replace(asked=None) if guided else None
        known = self.game, pilot, flight.view, crew, episode, np.array(span)
        state, trace, shown = _cruise(state, trace, *known)
        view, crew, done = jax.tree.map(np.asarray, shown)
        crew = crew._replace(asked=flight.crew.asked) if crew else flight.crew
        return Flight(state, view, crew), trace, int(done)

    def blank_trace(self, flight: Flight, pilot: Partial, steps: int) -> Any:
        return _blank_trace(flight.view, pilot, steps)

    def tally(self, state: State, env: int) -> Tally:
        return Tally(*np.asarray(_tally(self.game, state, np.int32(env))).tolist())

    def ground(self, state: State, env: int) -> np.ndarray:
        return np.array(np.asarray(state.forest.cells)[env])

    def _renewed(self, state: State, view: View) -> tuple[State, np.ndarray]:
        """With the next episodes begun, and the number of each env's."""
        if not self.one_at_a_time:
            return self._begin(state, view.episode, view.episode[view.over] + self.num_envs)
        return self._begin(state, view.episode, [view.episode.max() + 1] * bool(view.over.all()))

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
        state, view = _step(self.game, state, episode, steer, drop, held, self.camera)
        return state, jax.tree.map(np.asarray, view)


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


@partial(jax.jit, donate_argnums=1, static_argnums=6)
def _step(
    game: Game, state: State, episode: Any, steer: Any, drop: Any, held: Any, images: bool
) -> tuple[State, View]:
    """An env that is `held` has just started, and shows its first moment."""
    clock = state.clock
    stopped = state._replace(clock=jnp.where(held, MAX_STEPS, clock))
    state, vector, reward = rules.step(game, stopped, steer, drop)
    state = state._replace(clock=jnp.where(held, clock, state.clock))
    seen: dict[str, Any] = {
        "vector": vector,
        "image": camera.images(game, state) if images else None,
        "may_drop": rules.may_drop(game, state),
        "reward": reward,
        "finished": state.finished,
        "over": rules.is_over(state),
        "episode": episode,
        "clock": state.clock,
        "village": game.maps.village[state.map],
    }
    return state, View(**seen)


def _own_move(view: View, pilot: Partial) -> Move:
    own = pilot(view)
    return Move(own, own.drop & False, own.steer, own.drop)


@partial(jax.jit, static_argnums=2)
def _blank_trace(view: View, pilot: Partial, steps: int) -> Any:
    row = Trace(view, jax.eval_shape(_own_move, view, pilot))
    return jax.tree.map(lambda leaf: jnp.zeros((steps, *leaf.shape), leaf.dtype), row)


@partial(jax.jit, donate_argnums=(0, 1))
def _cruise(
    state: State,
    trace: Trace | None,
    game: Game,
    pilot: Partial,
    view: View,
    crew: Any,
    episode: Array,
    span: Array,
) -> Any:
    """Python has no part in a step unless an episode ends, or the guide is to be consulted."""

    def step(carry: Any) -> Any:
        state, trace, (view, crew, at), _ = carry
        move = _own_move(view, pilot)
        if crew:
            crew, move = override(crew, view, move.own)
        if trace:
            write = partial(lax.dynamic_update_index_in_dim, index=at, axis=0)
            trace = jax.tree.map(write, trace, Trace(view, move))
        images = view.image is not None
        state, after = _step(game, state, episode, move.steer, move.drop, view.over, images)
        eventful = after.over & ~view.over
        if crew:
            eventful |= reporting(after, crew.free(after))
        return state, trace, (after, crew, at + 1), (at + 1 < span[1]) & ~eventful.any()

    start = state, trace, (view, crew, span[0]), True
    return lax.while_loop(lambda carry: carry[-1], step, start)[:-1]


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
