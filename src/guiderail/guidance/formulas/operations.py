"""From the syntax tree of a Python expression to a graph. Whatever is not listed is refused."""

import ast
import inspect
import re
import sys
from collections.abc import Collection, Sequence
from functools import partial, reduce
from itertools import pairwise

from guiderail.errors import suggest
from guiderail.guidance.formulas import functions
from guiderail.guidance.formulas.functions import CONSTANTS, FUNCTIONS, OPERATORS
from guiderail.guidance.formulas.graph import FormulaError, Node

MAX_NODES = 1000
MODULES = ("np", "numpy", "jnp", "torch", "F", "math")
HOLDERS = ("self", "env", "obs", "state", "features")  # so `obs["x"]` is the feature x
RESHAPING = ("squeeze", "unsqueeze", "expand_as", "to", "astype")  # methods
WHOLE_TYPE = re.compile(r"(\w+\.)?(int\d*|long)")
AXES, IGNORED = ("axis", "dim"), ("dtype", "device", "keepdim", "keepdims")  # keywords
# The place of an axis among the arguments.
AXIS_AT = {"norm": 2} | dict.fromkeys((*functions.OVER_VECTOR, "min", "max"), 1)


def dotted(tree: ast.expr | None) -> str:
    """The name that `a`, `a.b` or `a["b"]` spells. For anything else, it is empty."""
    match tree:
        case ast.Name(id=name):
            return name
        case (
            ast.Attribute(value=inner, attr=last)
            | ast.Subscript(value=inner, slice=ast.Constant(value=str() as last))
        ) if first := dotted(inner):
            return f"{first}.{last}"
    return ""


def whole_number(tree: ast.expr | None) -> int | None:
    match tree:
        case ast.Constant(value=int() as number):
            return min(int(number), sys.maxsize)  # `True` would be a mask
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() as number)):
            return -min(number, sys.maxsize)
    return None


def refusal(tree: ast.AST, why: str = "which a formula cannot have") -> FormulaError:
    return FormulaError(f"has `{ast.unparse(tree).splitlines()[0]:.60}`, {why}")


class Operations:
    """Builds nodes. A name that is not among its `variables` is a feature."""

    def __init__(self, features: Collection[str]) -> None:
        self.variables: dict[str, Node] = {}
        self.features, self._count = features, 0

    def _node(self, what: float | str | functions.Function, *parts: Node) -> Node:
        self._count += 1
        if self._count > MAX_NODES:
            raise FormulaError(f"has over {MAX_NODES:,} numbers, names and operations")
        return Node(what, parts)

    def apply(self, function: str, *parts: Node) -> Node:
        return self._node(FUNCTIONS[function], *parts)

    def picked(self, vector: Node, index: int | slice) -> Node:
        return self._node(partial(functions.pick, index), vector)

    def named(self, name: str) -> Node:
        first, _, rest = name.partition(".")
        if name in self.variables:
            return self.variables[name]
        if first in MODULES and rest in CONSTANTS:
            return self._node(CONSTANTS[rest])
        if rest == "values" and first in self.variables:  # as `torch.max` gives them
            return self.variables[first]
        return self._node(rest if first in HOLDERS and rest and name not in self.features else name)

    def of(self, tree: ast.expr) -> Node:
        node = self.named(name) if (name := dotted(tree)) else self._of(tree)
        node.text = node.text or ast.unparse(tree)
        return node

    def _of(self, tree: ast.expr) -> Node:
        match tree:
            case ast.Constant(value=int() | float() as number):
                return self._node(float(min(number, sys.float_info.max)))
            case ast.UnaryOp(op=op, operand=operand):
                return self.apply(OPERATORS[type(op)], self.of(operand))
            case ast.BinOp(op=ast.BitXor()):
                raise refusal(tree, "but a power is written with **")
            case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
                return self.apply(OPERATORS[type(op)], self.of(left), self.of(right))
            case ast.Compare(ops=ops) if all(type(op) in OPERATORS for op in ops):
                sides = zip(
                    ops, pairwise(map(self.of, [tree.left, *tree.comparators])), strict=True
                )
                tests = (self.apply(OPERATORS[type(op)], *pair) for op, pair in sides)
                return reduce(partial(self.apply, "logical_and"), tests)
            case ast.BoolOp(op=ast.And(), values=values):
                return reduce(lambda a, b: self.apply("where", a, b, a), map(self.of, values))
            case ast.BoolOp(op=ast.Or(), values=values):
                return reduce(lambda a, b: self.apply("where", a, a, b), map(self.of, values))
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return self.apply("where", *map(self.of, (test, body, orelse)))
            case ast.List(elts=[_, *_] as parts) | ast.Tuple(elts=[_, *_] as parts):
                return self.apply("vector", *map(self.of, parts))
            case ast.Subscript(value=vector, slice=ast.Name(id=name)) if (
                isinstance(at := self.named(name).what, float) and at.is_integer()
            ):
                return self.picked(self.of(vector), int(at))
            case ast.Subscript(value=vector, slice=index):
                return self.picked(self.of(vector), _index(index, tree))
            case ast.Attribute(value=ast.Call() as call, attr="values"):
                return self.of(call)
            case ast.Call():
                return self._call(tree)
        raise refusal(tree)

    def _call(self, call: ast.Call) -> Node:
        """A method is the function of its name, with its owner as the first argument."""
        owner = dotted(getattr(call.func, "value", None))
        match call.func:
            case ast.Name(id=name):
                given = call.args
            case ast.Attribute(attr=name) if owner.partition(".")[0] in MODULES:
                given = call.args
            case ast.Attribute(attr="values") if entries := self._entries(owner):
                return self.apply("vector", *entries)
            case ast.Attribute(value=value, attr=name) if name in RESHAPING:
                to_whole = any(WHOLE_TYPE.fullmatch(dotted(given)) for given in call.args)
                return self.apply("trunc" if to_whole else "float", self.of(value))
            case ast.Attribute(value=value, attr=name):
                given = [value, *call.args]
            case _:
                raise refusal(call)
        if (name := functions.SPELLINGS.get(name, name)) not in FUNCTIONS:
            raise refusal(call, f"but {name} is no function here; {suggest(name, FUNCTIONS)}")
        return self.apply(name, *self._arguments(name, given, call))

    def _entries(self, table: str) -> list[Node]:
        return [node for name, node in self.variables.items() if name.startswith(f"{table}.")]

    def _arguments(self, name: str, given: Sequence[ast.expr], call: ast.Call) -> list[Node]:
        """In the order of the function's own, and without any axis."""
        named = {functions.KEYWORDS.get(k.arg or "", k.arg or ""): k.value for k in call.keywords}
        has_axis = isinstance(call.func, ast.Attribute) and len(given) - 1 == AXIS_AT.get(name)
        if has_axis and whole_number(given[-1]) is not None:
            *given, named["axis"] = given
        if whole_number(named.get("dim")) == 0 and name != "float":
            raise refusal(call, "which would mix the steps of several environments")
        named = {key: value for key, value in named.items() if key not in (*AXES, *IGNORED)}
        try:
            bound = inspect.signature(FUNCTIONS[name]).bind(None, *given, **named)
        except TypeError as error:
            raise refusal(call, f"whose arguments do not fit: {error}") from None
        usual = {key: own.default for key, own in bound.signature.parameters.items()}
        for key, value in bound.arguments.items():
            if isinstance(value, ast.Constant) and value.value is None:
                bound.arguments[key] = usual[key] if isinstance(usual[key], float) else value
        bound.apply_defaults()
        return [self._node(a) if isinstance(a, float) else self.of(a) for a in bound.args[1:]]


def _index(tree: ast.expr, whole: ast.expr) -> int | slice:
    """In `x[:, 2]` and `x[..., 2]`, the first axis is that of the steps."""
    match tree:
        case ast.Tuple(elts=[steps, index]) if ast.unparse(steps) in (":", "..."):
            return _index(index, whole)
        case ast.Slice(lower=lower, upper=upper, step=None) if all(
            end is None or whole_number(end) is not None for end in (lower, upper)
        ):
            return slice(whole_number(lower), whole_number(upper))
    if (number := whole_number(tree)) is None:
        raise refusal(whole, "but an index should be a whole number, or a range of them")
    return number
