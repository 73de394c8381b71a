"""What a Python file does, apart from its comments, docstrings and layout."""

import ast
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from hashlib import sha256
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from guiderail.errors import GuiderailError
from guiderail.io.files import digest, file_digest, write_atomic

PARSED = Path(".snakemake", "parsed")
READS_DOCSTRINGS = {"__doc__", "getdoc", "getsource"}


@dataclass(frozen=True)
class Statement:
    """One statement at the top of a module."""

    digest: str
    defines: frozenset[str] = frozenset()  # none, if it is there for its effect
    uses: frozenset[str] = frozenset()  # dotted names, as written
    imports: frozenset[str] = frozenset()  # dotted names, in full, wherever in it they stand
    is_import: bool = False


@dataclass(frozen=True)
class Source:
    statements: tuple[Statement, ...]
    aliases: dict[str, set[str]]  # what each imported name stands for
    docstrings: tuple[tuple[str, str], ...]  # the name of a class, or "", and a text in it
    reads_docstrings: bool

    @cached_property
    def definitions(self) -> set[str]:
        """The names that it defines itself."""
        own = (statement for statement in self.statements if not statement.is_import)
        return {name for statement in own for name in statement.defines}

    def digest(self, *, docstrings: bool = False) -> str:
        texts = [self.docstrings] if docstrings else []
        return digest([statement.digest for statement in self.statements] + texts)

    def digest_of(self, counted: set[Statement]) -> str:
        """Of some statements, and of where the names that they use are imported from."""
        used = {name.partition(".")[0] for statement in counted for name in statement.uses}
        meant = [(name, sorted(self.aliases[name])) for name in sorted(used & self.aliases.keys())]
        return digest([[s.digest for s in self.statements if s in counted], meant])


SOURCE = TypeAdapter(Source)


def read_source(path: Path, package: str = "", *, broken_ok: bool = False) -> Source:
    """Relative imports start from `package`. It may hold a broken file that nothing imports."""
    try:
        return _remembered(path.read_bytes(), package)
    except (SyntaxError, ValueError, RecursionError) as error:
        if broken_ok:
            return Source((Statement(file_digest(path)),), {}, (), False)
        line = getattr(error, "lineno", None) or 1
        raise GuiderailError(f"{path}, line {line}: {getattr(error, 'msg', error)}") from None


@lru_cache(maxsize=4096)
def _remembered(content: bytes, package: str) -> Source:
    """Parsing every module again would take a third of the time that planning does."""
    if not PARSED.parent.is_dir():
        return _parse(content, package)
    path = PARSED / _parser() / digest([sha256(content).hexdigest(), package])
    try:
        return SOURCE.validate_json(path.read_bytes())
    except (OSError, ValueError):
        source = _parse(content, package)
    with suppress(OSError, ValueError):  # ValueError: a docstring that is no valid Unicode
        write_atomic(path, SOURCE.dump_json(source))
    return source


@cache
def _parser() -> str:
    return digest([sys.version, file_digest(Path(__file__))])[:16]


def _parse(content: bytes, package: str) -> Source:
    with warnings.catch_warnings(action="ignore"):  # its import gives them
        tree, reader = ast.parse(content), _Reader(package)
    statements = [reader.statement(node) for node in reader.working(tree.body, "")]
    if any("__doc__" in statement.uses for statement in statements):  # the module's own
        statements.append(Statement(digest(ast.get_docstring(tree, False))))
    return Source(
        tuple(statements), reader.aliases, tuple(reader.docstrings), reader.reads_docstrings
    )


class _Reader:
    """One pass over a syntax tree, which planning makes for hundreds of files."""

    def __init__(self, package: str) -> None:
        self.aliases: dict[str, set[str]] = {}
        self.docstrings: list[tuple[str, str]] = []
        self.reads_docstrings = False
        self._package = package

    def working(self, body: list[ast.stmt], owner: str) -> Iterator[ast.stmt]:
        """The statements that do something when the program runs."""
        for node in body:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                self.docstrings.append((owner, repr(node.value.value)))
            elif isinstance(node, ast.If) and _dotted(node.test).endswith("TYPE_CHECKING"):
                yield from self.working(node.orelse, owner)
            elif not isinstance(node, ast.Pass):
                yield node

    def statement(self, node: ast.stmt) -> Statement:
        self._uses: set[str] = set()
        self._imports: set[str] = set()
        content = digest(self._plain(node))
        uses, imports = frozenset(self._uses), frozenset(self._imports)
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        return Statement(content, _defined(node), uses, imports, is_import)

    def _plain(self, node: Any) -> Any:
        """As JSON data. Empty fields are left out, since each Python has more of them."""
        if isinstance(node, list):
            return [self._plain(item) for item in node]
        if not isinstance(node, ast.AST):
            return repr(node)
        if isinstance(node, ast.Name | ast.Attribute):
            last = node.id if isinstance(node, ast.Name) else node.attr
            self.reads_docstrings |= last in READS_DOCSTRINGS and _dotted(node) != "__doc__"
            if name := _dotted(node):
                self._uses.add(name)
                return name
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self._note_import(node)
        elif isinstance(node, ast.FunctionDef) and not node.decorator_list:
            _drop_annotations(node)  # only a decorator could act on them
        plain: list[Any] = [type(node).__name__]
        for field in node._fields:
            value = getattr(node, field, None)
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                value = list(self.working(value, node.name if type(node) is ast.ClassDef else ""))
            if value is not None and value != [] and field != "ctx":
                plain += [field, self._plain(value)]
        return plain

    def _note_import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            full, meant = alias.name, alias.name if alias.asname else top
            if isinstance(node, ast.ImportFrom):
                with suppress(ImportError):  # a relative import outside a package fails by itself
                    module = resolve_name("." * node.level + (node.module or ""), self._package)
                    full = meant = f"{module}.{alias.name}".removesuffix(".*")
            self._imports.add(full)
            self.aliases.setdefault(alias.asname or top, set()).add(meant)


def _drop_annotations(function: ast.FunctionDef) -> None:
    given = function.args
    function.returns = None
    for argument in (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg):
        if argument:
            argument.annotation = None


def _dotted(node: ast.AST) -> str:
    """`a.b.c`, or nothing if the node is more than that."""
    if isinstance(node, ast.Attribute):
        return (before := _dotted(node.value)) and f"{before}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _defined(node: ast.stmt) -> frozenset[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return frozenset([node.name])
        case ast.Import() | ast.ImportFrom():
            return frozenset(alias.asname or alias.name.partition(".")[0] for alias in node.names)
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("__all__")))):
            return frozenset(["__all__"])
        case ast.AnnAssign(target) | ast.AugAssign(target):
            targets: list[ast.expr] = [target]
        case ast.Assign():
            targets = node.targets
        case _:
            targets = []
    parts = [part for t in targets for part in (t.elts if isinstance(t, ast.Tuple) else [t])]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    return frozenset(names if len(names) == len(parts) else ())
