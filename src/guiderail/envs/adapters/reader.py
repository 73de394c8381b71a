"""The user's functions of an observation: its words, a script's advice, and its measures."""

import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from guiderail.envs.adapters.spec import Words
from guiderail.envs.adapters.user_code import FAULTS, brief, called, load, raised
from guiderail.errors import GuiderailError

MAX_LETTERS = 4000  # of a description
MAX_SITUATION = 64  # numbers
MAX_FEATURES = 64

Info = Mapping[str, Any]
Reading = tuple[str, tuple[int, ...]]  # a description, and the rule's choices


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


def as_truth(value: Any) -> bool:
    if np.size(value) != 1 or np.asarray(value).item() not in (0, 1):
        raise ValueError("true or false")
    return bool(value)


def as_number(value: Any) -> float:
    given = np.asarray(value)
    if given.size != 1 or given.dtype.kind not in "biuf" or not math.isfinite(given.item()):
        raise ValueError("one finite number")
    return float(given.item())


def as_features(value: Any) -> dict[str, float]:
    with suppress(ValueError):
        if isinstance(value, Mapping) and 0 < len(value) <= MAX_FEATURES:
            return {str(name): as_number(number) for name, number in value.items()}
    raise ValueError(f"a dict of 1 to {MAX_FEATURES} names, each with one finite number")


READ = {"stuck": as_truth, "progress": as_number, "features": as_features}


def of_observations(
    key: str, name: str, read: Callable[[Any], Any] = lambda value: value
) -> Callable[[Any, Info], Any]:
    """`read` checks what the function gives. Its `ValueError` says what was wanted."""
    function = _with_info(load(key, name))

    def call(observation: Any, info: Info) -> Any:
        try:
            value = function(observation, info)
        except FAULTS as error:
            seen = f"the observation was {brief(observation)}"
            raise GuiderailError(f"`{key}`: {name} {raised(error)}; {seen}") from None
        try:
            return read(value)
        except ValueError as wanted:
            raise GuiderailError(
                f"`{key}`: {name} should return {wanted}, but gave {brief(value)} for the "
                f"observation {brief(observation)}"
            ) from None

    return call


class Reader:
    """Calls the user's functions of an observation, and checks what they give.

    Its `functions` are `stuck`, `progress` and `features`, where they are given, and its `skills`
    go by name. Each takes an observation and its info.

    Args:
        words: Which functions.
        actions: The names that the rule may give, besides those of the skills.
        prototypes: Whether the names stand for values. A list of numbers from the rule could then
            be meant as one action or as several, and is refused.
    """

    def __init__(self, words: Words, actions: tuple[str, ...], prototypes: bool = False) -> None:
        self._prototypes = prototypes
        self._words, self.names = words, (*actions, *words.skills)
        self._describe = of_observations("describe", words.describe) if words.describe else None
        self._rule = of_observations("rule", words.rule) if words.rule else None
        self.functions = {k: of_observations(k, n, READ[k]) for k, n in words.functions.items()}
        self.skills = {skill: of_observations("skills", n) for skill, n in words.skills.items()}

    def read(self, observation: Any, info: Info, *, ruled: bool = True) -> Reading:
        """The description, and the places in `actions` of those that the rule calls right.

        Args:
            observation: As the environment gave it.
            info: That came with it.
            ruled: Whether the rule's choices are wanted. If not, they may be left empty.
        """
        if self.situation:
            return self.look_up(self.situation(observation).tolist())
        return self._text(observation, info), self._choices(observation, info) if ruled else ()

    def look_up(self, situation: int | list[int]) -> Reading:
        """As `read`, for one result of `situation`.

        Args:
            situation: A number, or a list of them.
        """
        seen = tuple(situation) if isinstance(situation, list) else situation
        return self._text(seen, {}), self._choices(seen, {})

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
        if not self._describe:
            return ""
        text = self._describe(observation, info)
        if not isinstance(text, str) or not 0 < len(text.strip()) <= MAX_LETTERS:
            raise GuiderailError(
                f"`describe`: {self._words.describe} should return a text of 1 to {MAX_LETTERS:,} "
                f"letters, but gave {brief(text)} for the observation {brief(observation)}"
            )
        return text.strip()

    def _choices(self, observation: Any, info: Info) -> tuple[int, ...]:
        given = self._rule(observation, info) if self._rule else None
        if given is None:
            return ()
        places, is_list = set(), isinstance(given, list | tuple)
        if self._prototypes and is_list and not all(isinstance(one, str) for one in given):
            raise GuiderailError(
                f"`rule`: {self._words.rule} should return the name of an action, or a list of "
                f"names, but gave {brief(given)}"
            )
        for choice in given if is_list or isinstance(given, set | frozenset) else [given]:
            if isinstance(choice, str) and choice in self.names:
                places.add(self.names.index(choice))
            elif isinstance(choice, Integral) and 0 <= int(choice) < len(self.names):
                places.add(int(choice))
            else:
                raise GuiderailError(
                    f"`rule`: {self._words.rule} should return one of {', '.join(self.names)}, its "
                    f"place in that list from 0, a list of these, or None, but gave {brief(given)} "
                    f"for {brief(observation)}"
                )
        return tuple(sorted(places))
