"""The functions of formulas. Each takes `xp`, and arrays with a row for each step.

A row is a vector. A plain number is a vector of one, and true and false are 1 and 0.
"""

import ast
from collections.abc import Callable
from functools import partial, reduce
from math import e, inf, pi
from typing import Any

from guiderail.rl.interfaces import Array

Function = Callable[..., Array]


def _of_one(name: str) -> Function:
    return lambda xp, x: getattr(xp, name)(x)


def _of_two(name: str) -> Function:
    return lambda xp, x, y: getattr(xp, name)(x, y)


def _over_vector(name: str) -> Function:
    return lambda xp, x: getattr(xp, name)(x, axis=1, keepdims=True)


def _extreme(whole: str, pairwise: str, xp: Any, x: Array, *others: Array) -> Array:
    return reduce(getattr(xp, pairwise), others, x) if others else _over_vector(whole)(xp, x)


def _norm(xp: Any, x: Array, p: Array = 2.0) -> Array:
    finite = (abs(x) ** p).sum(axis=1, keepdims=True) ** (1 / p)
    return xp.where(p == inf, abs(x).max(axis=1, keepdims=True), finite)


def _dot(xp: Any, x: Array, y: Array) -> Array:
    return (x * y).sum(axis=1, keepdims=True)


def _vector(xp: Any, *parts: Array) -> Array:
    rows = max(map(len, parts))
    return xp.concatenate([xp.broadcast_to(p, (rows, p.shape[1])) for p in parts], axis=1)


def pick(index: int | slice, xp: Any, x: Array) -> Array:
    if isinstance(index, int) and not -x.shape[1] <= index < x.shape[1]:  # JAX would clip it
        raise ValueError(f"index {index} is outside a vector of {x.shape[1]}")
    return x[:, index, None] if isinstance(index, int) else x[:, index]


OF_ONE = (
    *("abs", "sqrt", "exp", "tanh", "log", "log1p", "log2", "log10", "expm1", "square", "sign"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "radians", "degrees"),
    *("floor", "ceil", "trunc", "round", "negative", "logical_not", "zeros_like", "ones_like"),
)
OF_TWO = (
    *("add", "subtract", "multiply", "divide", "power", "mod", "floor_divide", "arctan2", "hypot"),
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
    *("minimum", "maximum", "logical_and", "logical_or"),
)
OVER_VECTOR = ("sum", "mean", "prod", "any", "all")

FUNCTIONS: dict[str, Function] = {
    **{name: _of_one(name) for name in OF_ONE},
    **{name: _of_two(name) for name in OF_TWO},
    **{name: _over_vector(name) for name in OVER_VECTOR},
    "min": partial(_extreme, "min", "minimum"),
    "max": partial(_extreme, "max", "maximum"),
    "clip": lambda xp, x, min=-inf, max=inf: xp.minimum(xp.maximum(x, min), max),
    "where": lambda xp, condition, x, y: xp.where(condition != 0, x, y),
    "sigmoid": lambda xp, x: 1 / (1 + xp.exp(-x)),
    "relu": lambda xp, x: xp.maximum(x, 0),
    "norm": _norm,
    "dist": lambda xp, x, y: _norm(xp, x - y),
    "dot": _dot,
    "cross": lambda xp, x, y: xp.cross(x, y).reshape(max(len(x), len(y)), -1),
    "normalize": lambda xp, x, p=2.0: x / xp.maximum(_norm(xp, x, p), 1e-12),
    "cosine_similarity": lambda xp, x, y: (
        _dot(xp, x, y) / xp.maximum(_norm(xp, x) * _norm(xp, y), 1e-8)
    ),
    "full_like": lambda xp, x, value: xp.zeros_like(x) + value,
    "len": lambda xp, x: xp.full((1, 1), x.shape[1]),
    "bool": lambda xp, x: x != 0,
    "float": lambda xp, x: x,
    "vector": _vector,
}
# Other names for them in NumPy, PyTorch and Python.
SPELLINGS = {
    **dict.fromkeys(("array", "asarray", "tensor", "as_tensor", "float32", "float64"), "float"),
    **dict.fromkeys(("item", "clone", "copy", "detach", "cpu", "flatten", "values"), "float"),
    **dict.fromkeys(("stack", "cat", "concatenate", "hstack"), "float"),  # of a list
    **{"fabs": "abs", "absolute": "abs", "clamp": "clip", "pow": "power", "vector_norm": "norm"},
    **{"asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2"},
    **{"amin": "min", "amax": "max", "int": "trunc", "long": "trunc", "mul": "multiply"},
    **{"deg2rad": "radians", "rad2deg": "degrees", "clamp_min": "maximum", "clamp_max": "minimum"},
}
KEYWORDS = {"a_min": "min", "a_max": "max", "ord": "p"}
CONSTANTS = {"pi": pi, "e": e, "inf": inf}
OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "power",
    ast.MatMult: "dot",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.USub: "negative",
    ast.UAdd: "float",
    ast.Not: "logical_not",
    ast.Invert: "logical_not",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
