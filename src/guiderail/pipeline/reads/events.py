"""Tells listeners what this process reads, writes, loads and starts.

Python's audit events cover most of it. It has none for looking at a path or a variable, for an
import that finds nothing, or for a process of `multiprocessing`, so those are added here.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from multiprocessing.process import BaseProcess
from types import FrameType
from typing import Any

Listener = Callable[[str, tuple[Any, ...], FrameType], None]  # an event, its arguments, its caller

STARTS = (
    *("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork"),
    *("socket.connect", "process"),
)
EVENTS = {
    *("exec", "import", "ctypes.dlopen", "open", "sqlite3.connect", "os.listdir", "os.scandir"),
    *("os.mkdir", "os.rename", "tempfile.mkdtemp", *STARTS),
}
WRAPPED: tuple[tuple[Any, str, str], ...] = (
    *((os, name, "stat") for name in ("stat", "lstat", "access")),
    (type(os.environ), "__getitem__", "getenv"),
    (type(os.environ), "__iter__", "environ"),
    (BaseProcess, "start", "process"),
)

_listeners: list[Listener] = []  # several, if calls run in threads
_wrappers, _changing, _thread = ExitStack(), threading.Lock(), threading.local()


@contextmanager
def unheard() -> Iterator[None]:
    """What this thread does meanwhile is told to nobody."""
    before, _thread.unheard = getattr(_thread, "unheard", False), True
    try:
        yield
    finally:
        _thread.unheard = before


def _tell(event: str, arguments: tuple[Any, ...]) -> None:
    if _listeners and not getattr(_thread, "unheard", False):
        caller = sys._getframe(1).f_back or sys._getframe()
        with unheard():
            for listener in tuple(_listeners):
                listener(event, arguments, caller)


@cache
def _add_audit_hook() -> None:
    """It cannot be taken out again."""
    sys.addaudithook(lambda event, arguments: _tell(event, arguments) if event in EVENTS else None)


def _telling(event: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def told(*arguments: Any, **named: Any) -> Any:
        _tell(event, (*arguments, *named.values()))
        return function(*arguments, **named)

    for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if function in able:
            able.add(told)
    return told


class _LastFinder:
    """Python asks it only for a module that no other finder has."""

    @staticmethod
    def find_spec(name: str, *_: Any) -> None:
        _tell("missed", (name,))


@contextmanager
def hearing(listener: Listener) -> Iterator[None]:
    with _changing:
        _add_audit_hook()
        if not _listeners:
            for owner, name, event in WRAPPED:
                _wrappers.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, _telling(event, getattr(owner, name)))
            sys.meta_path.append(_LastFinder)
            _wrappers.callback(sys.meta_path.remove, _LastFinder)
        _listeners.append(listener)
    try:
        yield
    finally:
        with _changing:
            _listeners.remove(listener)
            if not _listeners:
                _wrappers.close()
