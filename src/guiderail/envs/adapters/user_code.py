"""Calling what the user wrote, so that a fault in it is one message that says where it lies."""

import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from numbers import Integral
from pathlib import Path
from typing import Any

from guiderail.envs.adapters.spec import GIVEN, Words
from guiderail.errors import GuiderailError, suggest

MAX_LETTERS = 4000  # of a description
FAULTS = (Exception, SystemExit)  # `sys.exit()` would end a job as if it had succeeded
LIBRARIES = ("<", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))

_given: ContextVar[Mapping[str, Callable[..., Any]]] = ContextVar("given")


def brief(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 120 else f"{text[:117]}..."


def raised(error: BaseException) -> str:
    """With the last line of the user's own that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if not frame.filename.startswith(LIBRARIES)]
    where = f" in {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
    return f"raised {type(error).__name__}{where}: {error}"


@contextmanager
def giving(functions: Mapping[str, Callable[..., Any]]) -> Iterator[None]:
    """In this thread, config may name these by their keys, with GIVEN as their module."""
    token = _given.set(functions)
    try:
        yield
    finally:
        _given.reset(token)


def load(key: str, name: str) -> Callable[..., Any]:
    module_name, _, attribute = name.partition(":")
    if module_name == GIVEN and key in _given.get({}):
        return _given.get()[key]
    try:
        module = import_module(module_name)
    except FAULTS as error:
        raise GuiderailError(f"`{key}`: importing {module_name} {raised(error)}") from None
    function: Callable[..., Any] | None = getattr(module, attribute, None)
    if not callable(function):
        known = (n for n, value in vars(module).items() if callable(value) and n[0] != "_")
        raise GuiderailError(
            f"`{key}`: {module.__file__} has no function '{attribute}'; {suggest(attribute, known)}"
        )
    return function


def _of_observations(key: str, name: str) -> Callable[[Any], Any]:
    function = load(key, name)

    def call(observation: Any) -> Any:
        try:
            return function(observation)
        except FAULTS as error:
            seen = f"the observation was {brief(observation)}"
            raise GuiderailError(f"`{key}`: {name} {raised(error)}; {seen}") from None

    return call


class Reader:
    """Calls the user's two functions of an observation, and checks what they give.

    Args:
        words: Which functions.
        actions: The names that the rule may give.
    """

    def __init__(self, words: Words, actions: tuple[str, ...]) -> None:
        self._words, self._actions = words, actions
        self._describe = _of_observations("describe", words.describe)
        self._rule = _of_observations("rule", words.rule) if words.rule else None

    def describe(self, observation: Any) -> str:
        """The situation in words.

        Args:
            observation: As the environment gave it.
        """
        text = self._describe(observation)
        if not isinstance(text, str) or not 0 < len(text.strip()) <= MAX_LETTERS:
            raise GuiderailError(
                f"`describe`: {self._words.describe} should return a text of 1 to {MAX_LETTERS:,} "
                f"letters, but gave {brief(text)} for the observation {brief(observation)}"
            )
        return text.strip()

    def rule(self, observation: Any) -> int | None:
        """The place in `actions` of the rule's choice. None is no advice.

        Args:
            observation: As the environment gave it.
        """
        choice = self._rule(observation) if self._rule else None
        if choice is None:
            return None
        if isinstance(choice, str) and choice in self._actions:
            return self._actions.index(choice)
        if isinstance(choice, Integral) and 0 <= int(choice) < len(self._actions):
            return int(choice)
        raise GuiderailError(
            f"`rule`: {self._words.rule} should return one of {', '.join(self._actions)}, its "
            f"place in that list from 0, or None, but gave {brief(choice)} for {brief(observation)}"
        )
