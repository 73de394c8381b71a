"""Planes in the air: a backend with a crew in it, for training, tests and the console alike."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from guiderail.envs.wildfire.measures import Tally
from guiderail.rl.interfaces import Array, State
from guiderail.rl.jitted import JittedRollouts
from guiderail.rl.rollout import Carry, HostRollouts, Noise, Play, Rollout
from guiderail.studies.wildfire.guidance.intervention import Crew, measures_of
from guiderail.studies.wildfire.learning.backend import Backend, Inputs
from guiderail.studies.wildfire.settings import Phase, Scenario

Episode = dict[str, float]  # its number, and every metric
# From `Inputs` and which planes may drop, to actions. Each has an axis of envs and one of planes.
Pilot = Partial
STRETCH, STRETCH_WITH_IMAGES = 200, 15  # steps of one rollout in a test
TEST_ENVS = 64

# A step from Python is a few small calls, and handing one to another thread takes longer than it.
jax.config.update("jax_cpu_enable_async_dispatch", False)  # type: ignore[no-untyped-call]


class Flight(NamedTuple):
    backend: Backend
    crew: Crew
    on_host: bool

    def rollouts(
        self, act: Callable[..., Any], value: Callable[..., Array]
    ) -> HostRollouts | JittedRollouts:
        game = Play(self.backend, self.crew, training=True)
        return (HostRollouts if self.on_host else JittedRollouts)(game, act, value)

    def test(self, pilot: Pilot, episodes: int, *, in_turn: bool = False) -> Iterator[Episode]:
        """The episodes, as they end. `in_turn` flies one at a time, for someone to watch."""
        rollouts = self.rollouts(_piloted(self.backend.agents), _no_value)
        carry, ended = Carry.blank(self.backend, self.crew), 0
        unused = np.zeros(STRETCH if carry.step.inputs.image is None else STRETCH_WITH_IMAGES)
        while ended < episodes or carry.guidance.filming:
            limit = ended + 1 if in_turn else episodes
            if carry.guidance.filming:  # its last frame is taken before the env starts again
                limit = min(limit, self.backend.num_envs)
            carry, rollout = rollouts.collect(carry, pilot, Noise(unused, unused), 0, limit)
            for _, episode in episodes_in(rollout):
                ended += 1
                yield episode


@cache
def _piloted(planes: int) -> Callable[..., Any]:
    """In place of a network's `act`. The pilot stands where its weights would."""

    @jax.jit
    def act(pilot: Pilot, carry: State, inputs: Inputs, may_drop: Array, _: Array) -> Any:
        by_env = jax.tree.map(lambda x: x.reshape(-1, planes, *x.shape[1:]), (inputs, may_drop))
        return carry, pilot(*by_env).reshape(len(may_drop), 2)

    return act


def _no_value(pilot: Pilot, carry: State, inputs: Inputs) -> Array:
    return jnp.zeros(len(inputs.vector))


def episodes_in(rollout: Rollout) -> Iterator[tuple[int, Episode]]:
    """Those that ended, each with its last step in the rollout, counted from 1."""
    tally, numbers, counts = map(np.asarray, rollout.record)
    for time, env in np.argwhere(Tally(*tally.T).length.T > 0).tolist():
        episode = {"episode": int(numbers[time, env])} | Tally(*tally[time, env].tolist())._asdict()
        yield time + 1, episode | measures_of(counts[time, env])


@contextmanager
def opened(
    scenario: Scenario,
    maps: Any,  # our simulator's, or the folder that they are in; Unity makes its own
    phase: Phase,
    seed: int,
    crew: Crew,
    *,
    count: int,  # of envs to train in, or of episodes to test on
    camera: bool = False,
    operator: Callable[[str], object] | None = None,  # who watches, and hears Unity's text box
) -> Iterator[Flight]:
    on_host = crew.has_person or bool(scenario.unity)
    num_envs = min(count, TEST_ENVS) if phase == "test" else count
    options = {"maps": maps, "num_envs": num_envs, "on_host": on_host, "operator": operator}
    module = import_module(scenario.module)
    with module.opened(scenario, phase, seed, camera, **options) as backend:
        yield Flight(backend, crew, on_host)
