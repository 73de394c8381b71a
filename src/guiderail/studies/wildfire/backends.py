"""Opens the backend that a scenario names."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import jax

from guiderail.studies.wildfire.backend import Backend
from guiderail.studies.wildfire.settings import BASE_SEEDS, Phase, Scenario
from guiderail.studies.wildfire.simulator.batch import Simulator, game_of
from guiderail.studies.wildfire.simulator.maps import Maps

TEST_WORLDS = 64

# Every step is two small calls, and handing one to another thread takes longer than it does.
jax.config.update("jax_cpu_enable_async_dispatch", False)  # type: ignore[no-untyped-call]


@contextmanager
def opened(
    scenario: Scenario,
    maps: Maps | None,
    phase: Phase,
    seed: int,
    *,
    count: int,  # of worlds to train in, or of episodes to test on
    camera: bool = False,
    operator: Callable[[str], object]
    | None = None,  # someone who watches; it gets what they type in Unity
) -> Iterator[Backend]:
    if scenario.unity:
        from guiderail.studies.wildfire.unity.bridge import Bridge

        with closing(Bridge(scenario, scenario.unity, phase, seed, camera, operator)) as bridge:
            yield bridge
        return
    assert maps
    testing = phase == "test"
    yield Simulator(
        game=game_of(scenario, maps),
        planes=scenario.planes,
        worlds=min(count, TEST_WORLDS) if testing else count,
        key=jax.random.fold_in(jax.random.key(BASE_SEEDS[phase]), seed),
        camera=camera,
        episodes=count if testing else None,
        one_at_a_time=testing and operator is not None,
    )
