"""Locks that the system lifts when their holder dies, so that a kill leaves none behind."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from guiderail.io.progress import NOTICE

log = logging.getLogger(__name__)


@contextmanager
def in_turn(path: Path, waiting_for: str) -> Iterator[None]:
    lock = FileLock(path, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("waiting for %s", waiting_for, extra=NOTICE)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
