"""Hands the caller's functions to a worker process, and checks that they are the same there.

What `__main__` defines is pickled whole. A module is imported afresh, so a worker's copy differs
from the caller's if the file was edited, or a global was set, after the caller imported it.
"""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import cloudpickle
import gymnasium

from guiderail.api.arithmetic import jax_as_in_a_job, jax_options, set_jax_options
from guiderail.api.pickling import Digest, pickled
from guiderail.api.user_code import Code
from guiderail.envs.adapters.user.user_code import giving
from guiderail.errors import GuiderailError
from guiderail.pipeline.reads import events
from guiderail.pipeline.reads.places import Places

DIFFERS = (
    "`{}` is not the same in a new process, as happens if its module was edited or changed after "
    "it was imported, or if it depends on the order of a set"
)


class Handover:
    """It is made in the caller's process, and `install` is called in a worker's."""

    def __init__(self, code: Code) -> None:
        self._imported: dict[str, tuple[bytes, str]] = {}
        for (key, name), digest in code.digests.items():
            if isinstance(digest, str):
                raise GuiderailError(f"`{key}` {digest}")
            with _failing(f"`{key}` cannot be pickled"):
                pickled(code.functions.get((key, name)))
                parts = pickled(digest.imported)
                self._imported[f"{key}:{name}"] = parts, Digest(digest.imported, Places()).text
        self._given = pickled(code.functions)  # together, as they may share globals
        self._registered: dict[str, bytes] = {}  # a script may have registered its own
        for id, spec in gymnasium.registry.items():
            with suppress(Exception):
                self._registered[id] = pickled(spec)
        self._jax_options = jax_options()

    def install(self, for_life: ExitStack) -> None:
        """Raises `GuiderailError` if this process would not compute what the caller's does."""
        warnings.filterwarnings("ignore", ".*Overriding environment")  # as its module is imported
        set_jax_options(self._jax_options)
        for_life.enter_context(jax_as_in_a_job())
        with _failing("your code does not load in a new process"):
            found = {key: cloudpickle.loads(parts) for key, (parts, _) in self._imported.items()}
            for_life.enter_context(giving(cloudpickle.loads(self._given)))
        for id, spec in self._registered.items():
            with suppress(Exception):  # it may not be in use
                gymnasium.registry[id] = cloudpickle.loads(spec)
        with events.unheard(), _failing("your code cannot be checked in a new process"):
            digests = {key: Digest(parts, Places()).text for key, parts in found.items()}
        for key in (key for key in digests if digests[key] != self._imported[key][1]):
            raise GuiderailError(DIFFERS.format(key.partition(":")[0]))


@contextmanager
def _failing(message: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # an object's own methods may raise anything
        raise GuiderailError(f"{message} ({error})") from None
