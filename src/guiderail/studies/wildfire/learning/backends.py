"""Opens the backend that a scenario names."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any

import jax

from guiderail.studies.wildfire.learning.backend import Backend
from guiderail.studies.wildfire.settings import Phase, Scenario

# Every step is two small calls, and handing one to another thread takes longer than it does.
jax.config.update("jax_cpu_enable_async_dispatch", False)  # type: ignore[no-untyped-call]


def opened(
    scenario: Scenario,
    maps: Any,  # our simulator's, or the folder that they are in; Unity makes its own
    phase: Phase,
    seed: int,
    *,
    count: int,  # of envs to train in, or of episodes to test on
    camera: bool = False,
    operator: Callable[[str], object] | None = None,  # who watches, and hears Unity's text box
) -> AbstractContextManager[Backend]:
    backend: AbstractContextManager[Backend] = import_module(scenario.module).opened(
        scenario, phase, seed, camera, operator, maps=maps, count=count
    )
    return backend
