"""A formula as a graph of operations, which is all that is ever worked out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from guiderail.envs.adapters.user.reader import MAX_VECTOR
from guiderail.errors import GuiderailError
from guiderail.guidance.formulas.functions import Function
from guiderail.rl.interfaces import Array


class FormulaError(GuiderailError):
    """Its text completes "The formula ..."."""


@dataclass(eq=False, repr=False)
class Node:
    """A number, a feature's name, or a function of other nodes.

    Attributes:
        text: Its source or, once it is assigned, its variable.
        is_variable: Whether it has been.
        order: It is higher than that of its parts.
    """

    what: float | str | Function
    parts: tuple["Node", ...] = ()
    text: str = ""
    is_variable: bool = False
    order: int = field(default_factory=count().__next__)


def reached(roots: Iterable[Node]) -> list[Node]:
    """These and all that they rest on, each once and after its parts."""
    found, todo = set[Node](), list(roots)
    while todo:
        if (node := todo.pop()) not in found:
            found.add(node)
            todo += node.parts
    return sorted(found, key=lambda node: node.order)


def evaluate(nodes: Iterable[Node], features: Mapping[str, Array], xp: Any) -> dict[Node, Array]:
    """Each with a row for each step, or with one row if it is constant."""
    values: dict[Node, Array] = {}
    for node in nodes:
        if isinstance(node.what, float):
            value = [[node.what]]
        elif isinstance(node.what, str):
            value = features[node.what].reshape(len(features[node.what]), -1)
        else:
            try:
                value = node.what(xp, *(values[part] for part in node.parts))
            except ValueError as error:
                raise FormulaError(f"cannot work out `{node.text:.80}`: {error}") from None
        values[node] = xp.asarray(value, float)
        if not 0 < values[node].shape[1] <= MAX_VECTOR:
            raise FormulaError(f"has a vector that is empty, or of over {MAX_VECTOR} numbers")
    return values
