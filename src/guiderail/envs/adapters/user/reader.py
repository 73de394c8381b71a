"""The user's functions of an observation: its words, a script's advice, and its measures."""

import inspect
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from guiderail.envs.adapters.spec import Code, Words, title_of
from guiderail.envs.adapters.user.pictures import as_png
from guiderail.envs.adapters.user.user_code import FAULTS, brief, called, load, raised
from guiderail.errors import GuiderailError, UntraceableError

MAX_LETTERS = 4000  # of a description
MAX_SITUATION = 64  # numbers
MAX_FEATURES, MAX_VECTOR = 64, 256
NUMBERS = {bool, int, float, np.bool_, np.int64, np.float32, np.float64}  # quick to check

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


def is_traced(value: Any) -> bool:
    """Under `jit`, a value is not known yet, and only its shape can be checked."""
    jax = sys.modules.get("jax")
    return bool(jax and any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)))


def as_truth(value: Any) -> Any:
    if type(value) in (bool, np.bool_):
        return value
    if np.size(value) == 1 and is_traced(value):
        return value.reshape(()).astype(bool)
    if np.size(value) != 1 or np.asarray(value).item() not in (0, 1):
        raise ValueError("true or false")
    return bool(value)


def as_number(value: Any) -> Any:
    if type(value) in NUMBERS and math.isfinite(value):
        return float(value)
    if np.size(value) == 1 and is_traced(value):
        return value.reshape(()).astype(np.float32)
    given = np.asarray(value)
    if given.size != 1 or given.dtype.kind not in "biuf" or not math.isfinite(given.item()):
        raise ValueError("one finite number")
    return float(given.item())


def _as_feature(value: Any) -> Any:
    """A vector becomes a list."""
    if type(value) in NUMBERS or (not isinstance(value, list | tuple) and np.size(value) == 1):
        return as_number(value)
    numbers = value if isinstance(value, list | tuple) else value.ravel()
    if not 0 < len(numbers) <= MAX_VECTOR:
        raise ValueError
    return [*map(as_number, numbers)] if len(numbers) > 1 else as_number(numbers[0])


def as_features(value: Any) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value, dict | Mapping) and 0 < len(value) <= MAX_FEATURES:
            return {str(name): _as_feature(feature) for name, feature in value.items()}
    raise ValueError(
        f"a dict of 1 to {MAX_FEATURES} names, each with one finite number or a vector of up to "
        f"{MAX_VECTOR}"
    )


READ = {"stuck": as_truth, "progress": as_number, "features": as_features}


def of_observations(
    key: str, code: Code, read: Callable[[Any], Any] = lambda value: value
) -> Callable[[Any, Info], Any]:
    """`read` checks what the function gives. Its `ValueError` says what was wanted."""
    function, name = _with_info(load(key, code)), title_of(code)

    def call(observation: Any, info: Info) -> Any:
        try:
            value = function(observation, info)
        except FAULTS as error:
            if is_traced(observation):
                raise UntraceableError(f"`{key}`: {name}") from error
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
    go by name. Each takes an observation and its info. Any `witness` is told of each situation that
    a guide is asked about, as a `Met`.

    Args:
        words: Which functions.
        actions: The names that the rule may give, besides those of the skills.
        prototypes: Whether the names stand for values. A list of numbers from the rule could then
            be meant as one action or as several, and is refused.
    """

    def __init__(self, words: Words, actions: tuple[str, ...], prototypes: bool = False) -> None:
        self._prototypes, self._rules_name = prototypes, title_of(words.rule or "")
        self._words, self.names = words, (*actions, *words.skills)
        self._describe = of_observations("describe", words.describe) if words.describe else None
        self._rule = of_observations("rule", words.rule) if words.rule else None
        drawn = words.picture
        self._picture = (
            None if isinstance(drawn, bool) else of_observations("picture", drawn, as_png)
        )
        self.witness: Callable[[Any], object] | None = None
        self.functions = {k: of_observations(k, n, READ[k]) for k, n in words.functions.items()}
        self.skills = {skill: of_observations("skills", n) for skill, n in words.skills.items()}

    def read(self, observation: Any, info: Info, *, ruled: bool = True) -> Reading:
        """The description and, if `ruled`, the places in `names` that the rule calls right."""
        if self.situation:
            return self.look_up(self.situation(observation).tolist())
        return self._text(observation, info), self._choices(observation, info) if ruled else ()

    def picture(self, observation: Any, info: Info, render: Callable[[], Any]) -> bytes:
        """As a PNG file: the user's image, or else what `render` gives."""
        return self._picture(observation, info) if self._picture else as_png(render())

    def look_up(self, situation: int | Sequence[int]) -> Reading:
        """As `read`, for one result of `situation`."""
        seen = tuple(situation) if isinstance(situation, list) else situation
        return self._text(seen, {}), self._choices(seen, {})

    @cached_property
    def situation(self) -> Callable[[Any], Any] | None:
        """The user's function, compiled. It gives an array of whole numbers."""
        if not (code := self._words.situation):
            return None
        import jax

        function, name = load("situation", code), title_of(code)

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

    def require_situation(self) -> Callable[[Any], Any]:
        """Under `jit`, where no text can be made."""
        if not self.situation:
            name = title_of(self._words.describe or self._words.rule or "")
            raise UntraceableError(f"without `situation`, `describe`: {name}")
        return self.situation

    def _text(self, observation: Any, info: Info) -> str:
        if not self._describe:
            return ""
        text = self._describe(observation, info)
        if not isinstance(text, str) or not 0 < len(text.strip()) <= MAX_LETTERS:
            raise GuiderailError(
                f"`describe`: {title_of(self._words.describe)} should return a text of 1 to "
                f"{MAX_LETTERS:,} letters, but gave {brief(text)} for the observation "
                f"{brief(observation)}"
            )
        return text.strip()

    def _choices(self, observation: Any, info: Info) -> tuple[int, ...]:
        given = self._rule(observation, info) if self._rule else None
        if given is None:
            return ()
        if type(given) is str and given in self.names:
            return (self.names.index(given),)
        places, is_list, name = set(), isinstance(given, list | tuple), self._rules_name
        if self._prototypes and is_list and not all(isinstance(one, str) for one in given):
            raise GuiderailError(
                f"`rule`: {name} should return the name of an action, or a list of "
                f"names, but gave {brief(given)}"
            )
        for choice in given if is_list or isinstance(given, set | frozenset) else [given]:
            if isinstance(choice, str) and choice in self.names:
                places.add(self.names.index(choice))
            elif isinstance(choice, Integral) and 0 <= int(choice) < len(self.names):
                places.add(int(choice))
            else:
                raise GuiderailError(
                    f"`rule`: {name} should return one of {', '.join(self.names)}, its "
                    f"place in that list from 0, a list of these, or None, but gave {brief(given)} "
                    f"for {brief(observation)}"
                )
        return tuple(sorted(places))
