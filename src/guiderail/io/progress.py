"""How far a long job has come, for whoever is showing that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float], None]  # what is going on, and the share of it that is done

NOTICE = {"notice": True}  # as a log entry's `extra`: it shows even where routine ones do not

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report_progress(what: str, share: float) -> None:
    if listener := _listener.get():
        listener(what, share)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """To what this thread does."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
