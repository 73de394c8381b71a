"""guiderail's simulator as a `Backend`."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from guiderail.envs.wildfire import camera, rules, sight
from guiderail.envs.wildfire.island import MAX_STEPS
from guiderail.envs.wildfire.maps import Maps
from guiderail.envs.wildfire.measures import Tally
from guiderail.envs.wildfire.tasks import pay_for
from guiderail.rl.interfaces import Step
from guiderail.studies.wildfire.datasets import read_maps
from guiderail.studies.wildfire.learning.backend import Backend, View, as_step
from guiderail.studies.wildfire.settings import BASE_SEEDS, Phase, Scenario
from guiderail.study import folder_for


class State(NamedTuple):
    """The game and the key are data, so that one compiled program serves every arm and seed."""

    envs: rules.State
    game: rules.Game
    key: Array


@dataclass(frozen=True)
class Simulator(Backend):
    """Episode `e` is always flown on map `e % maps`, with the same noise.

    Two that are equal share what has been compiled.
    """

    num_envs: int
    agents: int
    camera: bool
    shows_ground: bool
    has_lookout: bool
    maps: Maps = field(compare=False)
    scenario: Scenario = field(compare=False)
    key: Array = field(compare=False)

    def blank(self) -> tuple[State, Step]:
        pay = np.array(pay_for(self.scenario.task, self.scenario.rewards), np.float32)
        game = jax.device_put(rules.Game(self.maps, np.int32(self.scenario.task), pay))  # type: ignore[arg-type]
        return self._blank(State(None, game, self.key))  # type: ignore[arg-type, no-any-return]

    @partial(jax.jit, static_argnums=0)
    def _blank(self, state: State) -> tuple[State, Step]:
        def zeros(one: Any) -> Array:
            return jnp.zeros((self.num_envs * one.shape[0], *one.shape[1:]), one.dtype)

        envs, step = jax.tree.map(zeros, jax.eval_shape(self._fresh, state, jnp.int32(0)))
        episode = jnp.arange(-self.num_envs, 0)
        view = step.obs._replace(over=~step.obs.over, episode=episode)
        step = step._replace(obs=view, over=~step.over, episode=episode.repeat(self.agents))
        return state._replace(envs=envs._replace(clock=envs.clock + MAX_STEPS)), step

    @partial(jax.jit, static_argnums=0)
    def restart(self, state: State, step: Step, episodes: Any) -> tuple[State, Step]:
        following = step.obs.episode + self.num_envs

        def begin(env: Array, batch: Any) -> Any:
            def put(whole: Array, part: Array) -> Array:
                return lax.dynamic_update_slice_in_dim(whole, part, env * len(part), 0)

            return jax.tree.map(put, batch, self._fresh(state, following[env]))

        due = step.obs.over & (following < episodes)
        envs, step = rules.for_each(due, begin, (state.envs, step))
        return state._replace(envs=envs), step

    @partial(jax.jit, static_argnums=0)
    def step(self, state: State, step: Step, action: Array) -> tuple[State, Step]:
        game, before = state.game, step.obs
        steer, drop = action.T.reshape(2, self.num_envs, self.agents)
        envs, vector, reward = rules.step(game, state.envs, steer, drop > 0)

        def count(env: Array, tally: Array) -> Array:
            one = jax.tree.map(lambda leaf: leaf[env], envs)
            return tally.at[env].set(jnp.array(rules.tally(game, one), jnp.float32))

        tally = rules.for_each(rules.is_over(envs) & ~before.over, count, 0 * before.tally)
        after = self._step(game, envs, vector, before.episode, reward, before.flying, tally)
        return state._replace(envs=envs), after

    def _fresh(self, state: State, episode: Array) -> tuple[rules.State, Step]:
        """The start of an episode, as a batch of one environment."""
        game, key = state.game, jax.random.fold_in(state.key, episode)
        one = rules.init(game, episode % len(game.maps.wind), self.agents, key)
        envs = jax.tree.map(lambda leaf: leaf[None], one)
        nothing = jnp.zeros((1, self.agents)), envs.finished, jnp.zeros((1, len(Tally._fields)))
        return envs, self._step(game, envs, rules.observe(envs), episode[None], *nothing)

    def _step(
        self,
        game: rules.Game,
        envs: rules.State,
        vector: Array,
        episode: Array,
        reward: Array,
        flew: Array,
        tally: Array,
    ) -> Step:
        village, over = game.maps.village[envs.map], rules.is_over(envs)
        ground = envs.forest.cells if self.shows_ground else None
        view = View(vector, envs.finished, over, episode, envs.clock, village, tally, ground)
        if self.has_lookout:
            view = view._replace(lookout=sight.burning_regions(envs.forest.flames))
        image = camera.images(game, envs) if self.camera else None
        return as_step(view, image, rules.may_drop(game, envs), reward, flew)


class HostSimulator(Simulator):
    """Stepped from Python, for a person, who may speak at any step."""

    def blank(self) -> tuple[State, Step]:
        return self._on_host(*super().blank())

    def restart(self, state: State, step: Step, episodes: Any) -> tuple[State, Step]:  # type: ignore[override]
        if not step.over.any():
            return state, step
        return self._on_host(*super().restart(state, step, episodes))

    def step(self, state: State, step: Step, action: Array) -> tuple[State, Step]:  # type: ignore[override]
        return self._on_host(*super().step(state, step, action))

    def save(self, state: State, step: Step) -> tuple[State, Step]:
        return state, step

    def restore(self, saved: tuple[State, Step]) -> tuple[State, Step]:
        return saved

    def _on_host(self, state: State, step: Step) -> tuple[State, Step]:
        return state, jax.tree.map(np.asarray, step)


def opened(
    scenario: Scenario,
    phase: Phase,
    seed: int,
    camera: bool,
    *,
    maps: Maps | Path,
    num_envs: int,
    on_host: bool,
    **_: object,
) -> nullcontext[Simulator]:
    maps = read_maps(folder_for(maps, seed)) if isinstance(maps, Path) else maps
    key = jax.random.fold_in(jax.random.PRNGKey(BASE_SEEDS[phase]), seed)
    kind = HostSimulator if on_host else Simulator
    shape = num_envs, scenario.planes, camera, on_host or phase == "test"
    return nullcontext(kind(*shape, scenario.fires > 1, maps, scenario, key))
