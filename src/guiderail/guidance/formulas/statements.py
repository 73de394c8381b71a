"""From the text of a reward to a graph. Both sides of a condition become part of it."""

import ast
import textwrap
import warnings
from collections.abc import Collection, Sequence

from guiderail.guidance.formulas.graph import FormulaError, Node
from guiderail.guidance.formulas.operations import Operations, dotted, refusal

MAX_LETTERS, MAX_DEPTH = 8000, 64
RESULT = "reward"  # the variable that counts, where nothing is returned


def graph_of(text: str, features: Collection[str]) -> Node:
    """What the text returns or ends with, or else what it last assigns to `reward`, or at all."""
    return _Statements(features).result(_parsed(text))


def _parsed(text: str) -> list[ast.stmt]:
    if len(text) > MAX_LETTERS:
        raise FormulaError(f"is over {MAX_LETTERS:,} characters long")
    too_deep = FormulaError(f"is nested more than {MAX_DEPTH} deep")
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(textwrap.dedent(text).strip())
    except (SyntaxError, ValueError) as error:
        raise FormulaError(f"cannot be read: {error}".replace("<unknown>, ", "")) from None
    except (RecursionError, MemoryError):  # the parser's own limits
        raise too_deep from None
    level: list[ast.AST] = [module]
    for _ in range(MAX_DEPTH):
        level = [child for tree in level for child in ast.iter_child_nodes(tree)]
    if level:
        raise too_deep
    return module.body


def _returns(tree: ast.AST) -> bool:
    return any(isinstance(part, ast.Return) for part in ast.walk(tree))


class _Statements(Operations):
    def __init__(self, features: Collection[str]) -> None:
        super().__init__(features)
        self._last, self._forks = "", 0

    def result(self, statements: Sequence[ast.stmt]) -> Node:
        for at, statement in enumerate(statements):
            rest = statements[at + 1 :]
            match statement:
                case ast.Return(value=ast.Tuple(elts=[value, *_])):  # the rest is for logging
                    return self.of(value)
                case ast.Return(value=ast.expr() as value):
                    return self.of(value)
                case ast.Expr(value=value) if not rest:
                    return self.of(value)
                case ast.FunctionDef() if rest:
                    raise FormulaError("should have one function at most, and nothing after it")
                case ast.FunctionDef(args=arguments, body=body):
                    self._take_defaults(arguments)
                    return self.result(body)
                case ast.If() if _returns(statement):
                    return self._either_result(statement, rest)
            self._perform(statement)
        if not self._last:
            raise FormulaError("gives no value")
        return self.named(RESULT if RESULT in self.variables else self._last)

    def _take_defaults(self, arguments: ast.arguments) -> None:
        for argument, value in zip(arguments.args[::-1], arguments.defaults[::-1], strict=False):
            if argument.arg not in self.features and ast.unparse(value) != "None":
                self._assign(argument.arg, self.of(value))

    def _either_result(self, fork: ast.If, rest: Sequence[ast.stmt]) -> Node:
        self._forks += 1
        if self._forks > MAX_DEPTH:
            raise FormulaError(f"has over {MAX_DEPTH} ways to return")
        test, before, results = self.of(fork.test), self.variables, []
        for branch in (fork.body, fork.orelse):
            self.variables = dict(before)
            results.append(self.result([*branch, *rest]))
        return self.apply("where", test, *results)

    def _perform(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets=targets, value=value):
                for target in targets:
                    self._assign_to(target, value)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign_to(target, value)
            case ast.AugAssign(target=target, op=op, value=value):
                old = target.value if _is_masked(target) else target  # type: ignore[union-attr]
                self._assign_to(target, ast.BinOp(old, op, value))
            case ast.If():
                self._merge_branches(statement)
            case ast.For(
                target=ast.Name(id=name),
                iter=ast.Call(func=ast.Name(id="range"), args=[ast.Constant(value=int() as count)]),
                orelse=[],
            ):
                for at in range(count):  # each round adds a node, so their limit holds here too
                    self._assign(name, self.of(ast.Constant(at)), self._last)
                    for inner in statement.body:
                        self._perform(inner)
            case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(value=ast.Constant()):
                pass
            case _:
                raise refusal(statement)

    def _merge_branches(self, fork: ast.If) -> None:
        test, before, ends = self.of(fork.test), self.variables, []
        for branch in (fork.body, fork.orelse):
            self.variables = dict(before)
            for statement in branch:
                self._perform(statement)
            ends.append(self.variables)
        self.variables = dict(before)
        for name in ends[0] | ends[1]:
            if ends[0].get(name) is not ends[1].get(name):
                sides = (end.get(name) or self.named(name) for end in ends)
                self._assign(name, self.apply("where", test, *sides), self._last)

    def _assign_to(self, target: ast.expr, value: ast.expr) -> None:
        match target, value:
            case _, ast.Dict(keys=keys, values=values) if dotted(target):
                for key, entry in zip(keys, values, strict=True):
                    name = f"{dotted(target)}.{getattr(key, 'value', '')}"
                    self._assign(name, self.of(entry), self._last)
            case _, _ if dotted(target):
                self._assign(dotted(target), self.of(value))
            case ast.Tuple(elts=names), _ if all(map(dotted, names)):
                for name, part in zip(
                    map(dotted, names), self._unpacked(value, names), strict=True
                ):
                    self._assign(name, part)
            case ast.Subscript(value=vector, slice=mask), _ if _is_masked(target):
                changed = self.apply("where", *map(self.of, (mask, value, vector)))
                self._assign(dotted(vector), changed)
            case _:
                raise refusal(target, "to which a formula cannot assign")

    def _unpacked(self, value: ast.expr, names: Sequence[ast.expr]) -> list[Node]:
        if isinstance(value, ast.Tuple) and len(value.elts) == len(names):
            return [*map(self.of, value.elts)]
        vector = self.of(value)
        return [self.picked(vector, at) for at in range(len(names))]

    def _assign(self, name: str, node: Node, last: str = "") -> None:
        if not node.is_variable:
            node.text, node.is_variable = name, True
        self.variables[name], self._last = node, last or name


def _is_masked(target: ast.expr) -> bool:
    """As in `reward[distance < 0.1] = 1`."""
    masks = ast.Name | ast.Compare | ast.BinOp
    return (
        isinstance(target, ast.Subscript)
        and bool(dotted(target.value))
        and (isinstance(target.slice, masks) or ast.unparse(target.slice).startswith("~"))
    )
