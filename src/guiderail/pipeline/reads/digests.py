"""Digests of code and data. The slow ones are remembered in the user's cache."""

import ast
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from guiderail.io.files import digest, file_digest, write_atomic
from guiderail.pipeline import layout

MISSING = "missing"
LARGE = 2**24  # bytes
BESIDE = (".css", ".html", ".js")  # what one of our modules may keep under its own name
MEMORY = user_cache_path("guiderail") / "digests"


def remembered(key: Any, compute: Callable[[], str]) -> str:
    """`key` is JSON data that changes whenever the value would."""
    path = MEMORY / digest(key)[:32]
    with suppress(OSError):
        return path.read_text("utf-8")
    value = compute()
    with suppress(OSError):
        write_atomic(path, value)
    return value


def signature(path: str | Path) -> tuple[int, ...] | None:
    """It changes whenever the file is written. None if there is no file."""
    try:
        found = os.stat(path)  # a package has thousands
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def content_digest(path: Path) -> str:
    """Of a file's bytes."""
    if not path.is_file():
        return MISSING
    if path.stat().st_size < LARGE:
        return file_digest(path)
    return remembered([str(path.absolute()), signature(path)], lambda: file_digest(path))


def code_digest(path: Path, *, ours: bool) -> str:
    """Of a module, without its comments and layout. A user's code may read its own docstrings."""
    if path.suffix != ".py" or not path.is_file():
        return content_digest(path)
    source = path.read_bytes()
    key = ["syntax", hashlib.sha256(source).hexdigest(), ours]
    syntax = remembered(key, lambda: _syntax_digest(source, docstrings=not ours))
    beside = filter(Path.is_file, map(path.with_suffix, BESIDE if ours else ()))
    return digest([syntax, *map(file_digest, beside)])[:16]


def _syntax_digest(source: bytes, *, docstrings: bool) -> str:
    """Unlike `ast.dump`, it is the same in each version of Python."""

    def counts(node: Any) -> bool:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return docstrings or not is_docstring

    def plain(node: Any) -> Any:
        if isinstance(node, list):
            return [plain(item) for item in node if counts(item)]
        if not isinstance(node, ast.AST):
            return ascii(node)
        fields = ((name, value) for name, value in ast.iter_fields(node) if value not in (None, []))
        return [type(node).__name__, {name: plain(value) for name, value in fields}]

    try:
        return digest(plain(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return hashlib.sha256(source).hexdigest()


def data_digest(path: Path) -> str:
    """Of a file, or of all the files in a folder."""
    if not path.is_dir():
        return content_digest(path)
    names = sorted(file.relative_to(path).as_posix() for file in _data_files(path))
    return digest([(name, content_digest(path / name)) for name in names])


def _data_files(folder: Path) -> Iterator[Path]:
    """Without hidden files, caches, and what `guiderail.run` has written there."""
    seen = set[Path]()  # a link may lead back
    for here, folders, files in os.walk(folder, followlinks=True):
        if Path(here).resolve() in seen or "pyvenv.cfg" in files:
            folders.clear()
            continue
        seen.add(Path(here).resolve())
        outputs = map(str, layout.OUTPUTS) if layout.OUTPUT_MARK in files else ()
        folders[:] = sorted({n for n in folders if n[0] != "."} - {"__pycache__", *outputs})
        yield from filter(Path.is_file, (Path(here, name) for name in files if name[0] != "."))
