"""Keyword arguments for the user's own code, which reach it with the types that they were given.

They pass through JSON, where a value that it would change is packed as `{TAG: [type, data]}`.
"""

import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

OPTIONS = ("options", "trainer_options", "mechanism_options")  # the keys of config that hold them
TAG = "guiderail:type"


class TypedKey(str):
    """A key that YAML reads as a number, a truth value or null. Config takes it as text."""

    value: Any


def _array(data: list[Any]) -> Any:
    import numpy as np  # planning does without it

    dtype, shape, values = data
    return np.array(values, dtype).reshape(shape)


UNPACK: dict[str, Callable[[Any], Any]] = {
    **{kind.__name__: kind for kind in (tuple, set, frozenset, dict, float)},
    "range": lambda data: range(*data),
    "path": Path,
    "array": _array,
    "scalar": lambda data: _array(data)[()],
}


def _tagged(value: Any) -> tuple[str, Any]:
    """A key of `UNPACK`, and what that takes. A subclass would come back as its base."""
    import numpy as np

    kind = type(value)
    if kind in (set, frozenset):
        return kind.__name__, sorted(value, key=lambda item: json.dumps(_packed(item)))
    if kind is tuple:
        return "tuple", list(value)
    if kind is dict:
        return "dict", [list(pair) for pair in value.items()]
    if kind is float:
        return "float", repr(value)
    if kind is range:
        return "range", [value.start, value.stop, value.step]
    if kind is type(Path()):
        return "path", str(value)
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biufU":
        data = [value.dtype.str, list(value.shape), value.ravel().tolist()]
        return "array" if kind is np.ndarray else "scalar", data
    raise ValueError(
        f"holds {value!r:.60}, and guiderail cannot store the type {kind.__name__}. Give "
        "numbers, texts, paths, NumPy arrays, or lists, tuples, sets and dicts of them. Make "
        "anything else inside your own function or class, or bind it with `functools.partial`"
    )


def _packed(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [_packed(item) for item in value]
    if kind is dict and all(type(key) is str for key in value):
        return {key: _packed(item) for key, item in value.items()}
    return {TAG: _packed(list(_tagged(value)))}


def _unpacked(value: Any) -> Any:
    if type(value) is list:
        return [_unpacked(item) for item in value]
    if type(value) is not dict:
        return value
    if TAG in value:
        kind, data = value[TAG]
        return UNPACK[kind](_unpacked(data))
    return {k.value if isinstance(k, TypedKey) else k: _unpacked(v) for k, v in value.items()}


def packed_options(options: Mapping[Any, Any]) -> dict[str, Any]:
    """As JSON data. A `ValueError` names one that could not be brought back as it is."""
    packed = {}
    for name, value in options.items():
        if not isinstance(name, str):
            raise ValueError(f"its own keys are names, and {name!r} is none; put it under a name")
        try:
            packed[name] = _packed(value)
        except ValueError as error:
            raise ValueError(f"`{name}` {error}") from None
    return packed


def _checked(options: Any) -> Any:
    return _unpacked(packed_options(_unpacked(options))) if type(options) is dict else options


def laid_over(base: Any, over: Any) -> Any:
    """Options merged at every depth. Unlike config's, their keys differ by letter case."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: laid_over(base.get(key), value) for key, value in over.items()}


Options = Annotated[dict[str, Any], BeforeValidator(_checked), PlainSerializer(packed_options)]
