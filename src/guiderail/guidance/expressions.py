"""The language of formulas. A text is parsed and checked, and its tree is walked, never run."""

import ast
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np

from guiderail.errors import GuiderailError, suggest

MAX_LETTERS, MAX_NODES, MAX_DEPTH = 300, 60, 12
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,31}")
STRAY = re.compile(r"[^A-Za-z0-9_ \t\r\n.,()+*/<>=!-]")
REASONS = {
    **dict.fromkeys("'\"", "a string"),
    ";": "several statements",
    "^": "a power; multiply instead",
    "#": "a comment",
}

# Each by its name in NumPy, which is also its name in JAX.
OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
# Each with its name there, and the least and the most arguments that each takes.
FUNCTIONS = {
    "abs": ("abs", 1, 1),
    "min": ("minimum", 2, MAX_NODES),
    "max": ("maximum", 2, MAX_NODES),
    "sqrt": ("sqrt", 1, 1),
    "exp": ("exp", 1, 1),
    "tanh": ("tanh", 1, 1),
    "clip": ("clip", 3, 3),
    "where": ("where", 3, 3),
}
LANGUAGE = f"numbers, features, + - * /, comparisons, and the functions {', '.join(FUNCTIONS)}"


class FormulaError(GuiderailError):
    """Its text completes "The formula ..."."""


class Node(NamedTuple):
    """A number, a feature's name or, with `parts`, a function of them."""

    what: float | str
    parts: tuple["Node", ...] = ()

    def value(self, features: Mapping[str, Any], xp: Any = np) -> Any:
        if not isinstance(self.what, str):
            return self.what
        if not self.parts:
            return features[self.what]
        function, values = getattr(xp, self.what), [p.value(features, xp) for p in self.parts]
        pairwise = self.what in ("minimum", "maximum")
        return xp.asarray(reduce(function, values) if pairwise else function(*values), float)

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def names(self) -> set[str]:
        return {node.what for node in self.walk() if isinstance(node.what, str) and not node.parts}


class Term(NamedTuple):
    """One part of a formula's sum."""

    sign: int
    text: str
    node: Node


@dataclass(frozen=True)
class Expression:
    """A formula that has been checked.

    Attributes:
        terms: The parts of its sum.
    """

    terms: tuple[Term, ...]

    @classmethod
    def parse(cls, text: str, features: Collection[str] | None = None) -> Self:
        """Raises `GuiderailError` with the reason, for anything outside the language.

        Args:
            text: The formula.
            features: The names that it may use. By default, any.
        """
        tree = _tree(text)
        whole = _node(tree, 1)
        if sum(1 for _ in whole.walk()) > MAX_NODES:
            raise FormulaError(f"has over {MAX_NODES} numbers, names and operations")
        for name in sorted(whole.names - {*features}) if features is not None else ():
            raise FormulaError(f"names no feature with '{name}'; {suggest(name, features or ())}")
        if not whole.names:
            raise FormulaError("uses no feature, so it is constant")
        return cls(tuple(_terms(tree, 1)))

    def values(self, features: Mapping[str, Any], xp: Any = np) -> Any:
        """The sum, from a number or an array for each name. It may not be finite."""
        with np.errstate(all="ignore"):
            return sum(term.sign * term.node.value(features, xp) for term in self.terms)


def _tree(text: str) -> ast.expr:
    """The limits come first, so that Python's parser gets only short, plain text."""
    if len(text) > MAX_LETTERS:
        raise FormulaError(f"is over {MAX_LETTERS} characters long")
    if stray := STRAY.search(text):
        raise FormulaError(f"has {REASONS.get(stray[0], ascii(stray[0]))}")
    if max(accumulate((sign == "(") - (sign == ")") for sign in text), default=0) > MAX_DEPTH:
        raise FormulaError(f"is nested more than {MAX_DEPTH} deep")
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(text.strip()).body
    except SyntaxError as error:
        raise FormulaError(f"cannot be read: {error.msg}") from None
    if len(statements) > 1:
        raise FormulaError("has several statements; write one expression")
    if not (statements and isinstance(statements[0], ast.Expr)):
        raise FormulaError("is not an expression")
    return statements[0].value


def _node(tree: ast.expr, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise FormulaError(f"is nested more than {MAX_DEPTH} deep")
    what, parts = _parts(tree)
    node = Node(what, tuple(_node(part, depth + 1) for part in parts))
    with np.errstate(all="ignore"):
        if what == "divide" and parts and not node.parts[1].names and node.parts[1].value({}) == 0:
            raise FormulaError("has a division by zero")
        if not node.names and not np.isfinite(node.value({})):
            raise FormulaError("has a number that is not finite")
    return node


def _parts(tree: ast.expr) -> tuple[float | str, list[ast.expr]]:
    match tree:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return float(str(number)), []
        case ast.Name(id=name):
            return name, []
        case ast.UnaryOp(op=op, operand=operand) if type(op) in OPERATORS:
            return OPERATORS[type(op)], [operand]
        case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
            return OPERATORS[type(op)], [left, right]
        case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in OPERATORS:
            return OPERATORS[type(op)], [left, right]
        case ast.Call(func=ast.Name(id=name), args=parts, keywords=[]) if name in FUNCTIONS:
            function, least, most = FUNCTIONS[name]
            if not least <= len(parts) <= most:
                raise FormulaError(
                    f"should give {name} {least}{' or more' * (most > least)} values"
                )
            return function, parts
        case ast.Attribute() | ast.Call(func=ast.Attribute()):
            raise FormulaError("has an attribute; use only the features' own names")
        case ast.Call(func=ast.Name(id=name)) if name not in FUNCTIONS:
            raise FormulaError(f"calls {name}, which is not one of {', '.join(FUNCTIONS)}")
        case ast.BinOp(op=ast.Pow()):
            raise FormulaError(f"has {REASONS['^']}")
        case ast.Compare(ops=[_, _, *_]):
            raise FormulaError("has a chain of comparisons; make one at a time")
    raise FormulaError(f"may have only {LANGUAGE}")


def _terms(tree: ast.expr, sign: int) -> Iterator[Term]:
    match tree:
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as op, right=right):
            yield from _terms(left, sign)
            yield from _terms(right, -sign if isinstance(op, ast.Sub) else sign)
        case _:
            yield Term(sign, ast.unparse(tree), _node(tree, 1))
