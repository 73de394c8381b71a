"""A formula that has been checked. Its text is parsed into a graph, and is never run."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from guiderail.errors import suggest
from guiderail.guidance.formulas.functions import FUNCTIONS
from guiderail.guidance.formulas.graph import FormulaError, Node, evaluate, reached
from guiderail.guidance.formulas.statements import graph_of
from guiderail.rl.interfaces import Array

CHUNK = 256  # steps
SIGNS = {FUNCTIONS["add"]: 1, FUNCTIONS["subtract"]: -1}


class Term(NamedTuple):
    """One part of a formula's sum."""

    sign: int
    node: Node

    @property
    def text(self) -> str:
        return self.node.text


@dataclass(frozen=True)
class Expression:
    """The sum of its `terms`."""

    terms: tuple[Term, ...]

    @classmethod
    def parse(cls, text: str, features: Collection[str] = ()) -> Self:
        """Raises `GuiderailError` with the reason, for anything outside the language.

        Args:
            text: The formula.
            features: The names that it may use. By default, any.
        """
        whole = cls(tuple(_terms(graph_of(text, features))))
        if not whole.names:
            raise FormulaError("uses no feature, so it is constant")
        for name in sorted(whole.names - {*features}) if features else ():
            raise FormulaError(f"names no feature with '{name:.60}'; {suggest(name, features)}")
        return whole

    @cached_property
    def _nodes(self) -> list[Node]:
        return reached(term.node for term in self.terms)

    @property
    def names(self) -> set[str]:
        """The features that it uses."""
        return {node.what for node in self._nodes if isinstance(node.what, str)}

    def values(self, features: Mapping[str, Array], xp: Any = np) -> Array:
        """The sum at each step, from a row for each step and name. It may not be finite."""
        with np.errstate(all="ignore"):
            values = evaluate(self._nodes, features, xp)
            for node in (term.node for term in self.terms if values[term.node].shape[1] > 1):
                raise FormulaError(f"should give one number, but `{node.text:.80}` is a vector")
            return sum(term.sign * values[term.node][:, 0] for term in self.terms)

    def over(self, features: Mapping[str, Array]) -> np.ndarray:
        """As `values`, for many steps. One comes first, so that a huge vector is refused early."""
        rows = len(next(iter(features.values())))
        parts = pairwise([0, *range(1, rows, CHUNK), rows])
        some = (
            {name: column[start:end] for name, column in features.items()} for start, end in parts
        )
        return np.concatenate([*map(self.values, some)])


def _terms(root: Node) -> Iterator[Term]:
    """A variable is one term, unless it is the one in which the sum was gathered."""
    todo, opened = [Term(1, root)], set[Node]()
    while todo:
        sign, node = term = todo.pop()
        is_whole = node in opened or (node.is_variable and node.text != root.text)
        if callable(node.what) and node.what in SIGNS and not is_whole:
            opened.add(node)
            todo += [Term(sign * SIGNS[node.what], node.parts[1]), Term(sign, node.parts[0])]
        else:
            yield term
