"""Where modules lie, found without running them. A file goes by a name such as `pkg/mod.py`."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from guiderail.pipeline import layout

CODE = (".py", *EXTENSION_SUFFIXES, ".so", ".dll", ".dylib")
# What lies in packages, and no program reads: documents, logs, and editors' and Python's own files.
UNREAD = (".md", ".rst", ".ipynb", ".log", ".pyi", ".pyc", "~", "#")


@dataclass(frozen=True)
class Module:
    name: str
    file: str  # empty for a folder with no __init__.py
    path: Path
    is_package: bool

    @property
    def is_python(self) -> bool:
        return self.file.endswith(".py")

    @property
    def is_ours(self) -> bool:
        return self.name.partition(".")[0] == "guiderail"


def find_module(name: str) -> Module | None:
    if not (spec := module_spec(name)):
        return None
    folders, words = spec.submodule_search_locations, name.split(".")
    if not spec.origin:
        return Module(name, "", Path(next(iter(folders))), True) if folders else None
    above = words if folders is not None else words[:-1]
    path = Path(spec.origin)
    return Module(name, "/".join([*above, path.name]), path, folders is not None)


def module_spec(module: str) -> ModuleSpec | None:
    """As `import` would find it, but without running the packages above it."""
    parent, _, name = module.rpartition(".")
    if not parent:
        return None if name in {*sys.stdlib_module_names, "__main__", ""} else find_spec(name)
    folders = above.submodule_search_locations if (above := module_spec(parent)) else None
    return PathFinder.find_spec(name, list(folders)) if folders else None


def source_path(name: str) -> Path:
    """A name that starts with a dot is a path from the project's root. The file may be gone."""
    top, _, rest = name.partition("/")
    spec = None if name.startswith(".") else module_spec(top.partition(".")[0])
    if spec and spec.submodule_search_locations:
        paths = [Path(folder, rest) for folder in spec.submodule_search_locations]
        return next(filter(Path.exists, paths), paths[0])
    return Path(spec.origin if spec and spec.origin else name)


def package_files(top: str) -> Iterator[str]:
    """The names of all the files of a package, or of a module that stands alone."""
    spec = module_spec(top)
    if spec and spec.submodule_search_locations is None and spec.origin:
        yield Path(spec.origin).name
    for folder in (spec and spec.submodule_search_locations) or ():
        names = (name for name in given_files(Path(folder)) if not name.endswith(UNREAD))
        yield from (f"{top}/{name}" for name in names)


def given_files(folder: Path) -> list[str]:
    """The files below a folder of the user's, without hidden ones, caches or our own outputs."""
    skipped = {path.resolve() for path in (layout.RESULTS, layout.STORE, layout.LOGS)}
    found: list[str] = []
    for here, folders, files in os.walk(folder, followlinks=True):
        real = Path(here).resolve()
        marked = {"pyvenv.cfg", layout.OUTPUT_MARK} & {*files}
        if real in skipped or real.name == "__pycache__" or marked:
            folders.clear()
            continue
        skipped.add(real)  # a link may lead back to it
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(here, name) for name in files if not name.startswith("."))
        found += (path.relative_to(folder).as_posix() for path in paths if path.is_file())
    return sorted(found)
