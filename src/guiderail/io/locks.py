"""Locks that the system lifts when their holder dies, so that a kill leaves none behind."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from guiderail.io.progress import NOTICE

log = logging.getLogger(__name__)


@contextmanager
def if_free(path: Path) -> Iterator[bool]:
    """Takes the lock unless another holds it, and says whether it did."""
    with ExitStack() as held:
        taken = False
        with suppress(Timeout):
            held.enter_context(FileLock(path, is_singleton=True).acquire(blocking=False))
            taken = True
        yield taken


@contextmanager
def in_turn(path: Path, waiting_for: str) -> Iterator[None]:
    with if_free(path) as taken:
        if not taken:
            log.info("waiting for %s", waiting_for, extra=NOTICE)
        with nullcontext() if taken else FileLock(path, is_singleton=True):
            yield
