"""Calling what the user wrote, so that a fault in it is one message that says where it lies."""

import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any

from guiderail.envs.adapters.spec import Code
from guiderail.errors import GuiderailError, suggest

FAULTS = (Exception, SystemExit)  # `sys.exit()` would end a job as if it had succeeded
LIBRARIES = ("<", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
EXTRAS = {
    name: f"; `pip install 'guiderail[{name}]'` brings it"
    for name in ("minigrid", "envpool", "craftax")
}

Given = Mapping[tuple[str, str], Callable[..., Any]]  # by key, and by name in config

_given: ContextVar[Given] = ContextVar("given")


def brief(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 120 else f"{text[:117]}..."


def raised(error: BaseException) -> str:
    """With the last line of the user's own that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if not frame.filename.startswith(LIBRARIES)]
    where = f" in {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
    missing = (
        getattr(error.__cause__ or error, "name", None) if isinstance(error, ImportError) else ""
    )
    return f"raised {type(error).__name__}{where}: {error}{EXTRAS.get(missing or '', '')}"


@contextmanager
def giving(functions: Given) -> Iterator[None]:
    """In this thread, these names in config stand for these very functions."""
    token = _given.set(functions)
    try:
        yield
    finally:
        _given.reset(token)


def load(key: str, name: Code) -> Callable[..., Any]:
    if not isinstance(name, str):
        return name
    if (key, name) in _given.get({}):
        return _given.get()[key, name]
    module_name, _, attribute = name.partition(":")
    try:
        module = import_module(module_name)
    except FAULTS as error:
        raise GuiderailError(f"`{key}`: importing {module_name} {raised(error)}") from None
    function: Callable[..., Any] | None = getattr(module, attribute, None)
    function = getattr(function, "parallel_env", function)  # PettingZoo's are modules
    if not callable(function):
        known = (n for n, value in vars(module).items() if callable(value) and n[0] != "_")
        raise GuiderailError(
            f"`{key}`: {module.__file__} has no function '{attribute}'; {suggest(attribute, known)}"
        )
    return function


def called(subject: str, function: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    """`subject` opens the message, if it raises."""
    try:
        return function(*given, **named)
    except GuiderailError:
        raise
    except FAULTS as error:
        raise GuiderailError(f"{subject} {raised(error)}") from None
