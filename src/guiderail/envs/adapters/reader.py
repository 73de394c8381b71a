"""The user's functions of an observation: its words, and a script's advice."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from typing import Any

from guiderail.envs.adapters.spec import Words
from guiderail.envs.adapters.user_code import FAULTS, brief, called, load, raised
from guiderail.errors import GuiderailError

MAX_LETTERS = 4000  # of a description
MAX_SITUATION = 64  # numbers

Info = Mapping[str, Any]


def _with_info(function: Callable[..., Any]) -> Callable[[Any, Info], Any]:
    """It gets the info if it has an argument of that name, or needs a second one."""
    with suppress(ValueError):  # a built-in function may have no signature
        for at, own in enumerate(list(inspect.signature(function).parameters.values())[1:]):
            positional = own.kind in (own.POSITIONAL_ONLY, own.POSITIONAL_OR_KEYWORD)
            if at == 0 and positional and own.default is own.empty:
                return function
            if own.name == "info":
                return lambda observation, info: function(observation, info=info)
    return lambda observation, _: function(observation)


def _of_observations(key: str, name: str) -> Callable[[Any, Info], Any]:
    function = _with_info(load(key, name))

    def call(observation: Any, info: Info) -> Any:
        try:
            return function(observation, info)
        except FAULTS as error:
            seen = f"the observation was {brief(observation)}"
            raise GuiderailError(f"`{key}`: {name} {raised(error)}; {seen}") from None

    return call


class Reader:
    """Calls the user's functions of an observation, and checks what they give.

    Args:
        words: Which functions.
        actions: The names that the rule may give.
    """

    def __init__(self, words: Words, actions: tuple[str, ...]) -> None:
        self._words, self._actions = words, actions
        self._describe = _of_observations("describe", words.describe)
        self._rule = _of_observations("rule", words.rule) if words.rule else None

    def read(self, observation: Any, info: Info) -> tuple[str, int | None]:
        """The description, and the place in `actions` of the rule's choice. None is no advice.

        Args:
            observation: As the environment gave it.
            info: Likewise.
        """
        if self.situation:
            return self.look_up(self.situation(observation).tolist())
        return self._text(observation, info), self._choice(observation, info)

    def look_up(self, situation: int | list[int]) -> tuple[str, int | None]:
        """As `read`, for one result of `situation`.

        Args:
            situation: A number, or a list of them.
        """
        seen = tuple(situation) if isinstance(situation, list) else situation
        return self._text(seen, {}), self._choice(seen, {})

    @cached_property
    def situation(self) -> Callable[[Any], Any] | None:
        """The user's function, compiled. It gives an array of whole numbers."""
        if not (name := self._words.situation):
            return None
        import jax

        function = load("situation", name)

        def situation(observation: Any) -> Any:
            subject = f"`situation`: under `jit`, {name}"
            found = called(subject, lambda: jax.numpy.asarray(function(observation)))
            if found.dtype.kind not in "biu" or found.ndim > 1 or found.size > MAX_SITUATION:
                raise GuiderailError(
                    f"`situation`: {name} should return a whole number, or up to {MAX_SITUATION} "
                    f"of them, but gave {found.dtype} of shape {found.shape}"
                )
            return found

        compiled: Callable[[Any], Any] = jax.jit(situation)
        return compiled

    def _text(self, observation: Any, info: Info) -> str:
        text = self._describe(observation, info)
        if not isinstance(text, str) or not 0 < len(text.strip()) <= MAX_LETTERS:
            raise GuiderailError(
                f"`describe`: {self._words.describe} should return a text of 1 to {MAX_LETTERS:,} "
                f"letters, but gave {brief(text)} for the observation {brief(observation)}"
            )
        return text.strip()

    def _choice(self, observation: Any, info: Info) -> int | None:
        choice = self._rule(observation, info) if self._rule else None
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
