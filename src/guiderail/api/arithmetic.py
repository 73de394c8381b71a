"""Computing as a job does, inside a program whose own settings must stay as they are."""

import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

from guiderail.pipeline.arithmetic import MKL_MODE
from guiderail.pipeline.reads.readers import JAX_SWITCHES

THREADS = "PJRT_NPROC"

_lock = threading.Lock()


def jax_as_in_a_job() -> AbstractContextManager[Any]:
    """In this thread, JAX computes on one core. Sums come out differently on two."""
    import jax

    with _lock:
        context: AbstractContextManager[Any] = jax.default_device(_one_core())
    return context


@contextmanager
def torch_on_one_core() -> Iterator[None]:
    """For a user's trainer, which then gives the same numbers here as in a job or a worker."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


def jax_options() -> dict[str, Any]:
    """Those that a worker must share with the caller, such as `jax_enable_x64`."""
    values = sys.modules["jax"].config.values if "jax" in sys.modules else {}
    return {
        name: value
        for name, value in values.items()
        if isinstance(value, int | float | str) and not name.startswith("jax_platform")
    }


def jax_switches() -> dict[str, Any]:
    """Those that change its numbers, and are not as usual."""
    options = jax_options().items()
    return {name: value for name, value in options if JAX_SWITCHES.get(name, value) != value}


def set_jax_options(options: Mapping[str, Any]) -> None:
    import jax

    for name, value in options.items():
        if jax.config.values.get(name, value) != value:
            jax.config.update(name, value)  # type: ignore[no-untyped-call]


@cache
def _one_core() -> Any:
    """A CPU client of its own: JAX's takes its threads once, and belongs to the caller."""
    from jaxlib.xla_client import make_cpu_client

    before, os.environ[THREADS] = os.environ.get(THREADS), "1"
    try:
        client: Any = make_cpu_client(asynchronous=False)
        return client.local_devices()[0]
    finally:
        del os.environ[THREADS]
        os.environ.update({} if before is None else {THREADS: before})


def prepare_torch() -> None:
    """MKL reads its mode once, when it is first used."""
    if "torch" not in sys.modules:
        os.environ.setdefault("MKL_CBWR", MKL_MODE)
