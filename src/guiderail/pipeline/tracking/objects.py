"""A digest of functions and objects as they are in memory, for code that lies in no file.

It follows a function to its closure and to the globals that it names, and so on from those. What
an installed package defines counts by that package's version.
"""

import dis
import hashlib
import os
import pickle
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import gymnasium

from guiderail.io.files import file_digest
from guiderail.io.shipped import PACKAGE
from guiderail.pipeline.tracking.code import Tracker
from guiderail.pipeline.tracking.modules import package_files
from guiderail.pipeline.tracking.packages import is_installed
from guiderail.pipeline.tracking.syntax import read_source

OURS = f"{PACKAGE}{os.sep}"
LIBRARIES = ("<frozen", sysconfig.get_path("stdlib") + os.sep, OURS)
DYNAMIC = {"eval", "exec", "globals", "__import__"}  # they reach code that no name leads to
# What Python keeps in a class or a module for itself.
BOOKKEEPING = re.compile(
    r"_abc_impl|__(annotations|builtins|cached|dict|doc|file|loader|module|path|slotnames|spec|"
    r"warningregistry|weakref)__"
)


class UnknowableError(Exception):
    """There is no telling whether this object has changed."""


def _walked(value: Any, write: Callable[[bytes], object]) -> "_Walker":
    walker = _Walker(SimpleNamespace(write=write))
    try:
        walker.dump(value)
    except UnknowableError:
        raise
    except Exception as error:  # an object's own methods may raise anything
        raise UnknowableError(f"it uses something that cannot be read ({error})") from None
    return walker


def imported_by(value: Any) -> list[Any]:
    """The user's modules, classes and functions in it that another process would import by name."""

    def is_imported(part: Any) -> bool:
        if isinstance(part, ModuleType):
            return part.__name__ != "__main__" and _is_users(part)
        module = sys.modules.get(getattr(part, "__module__", ""))
        return bool(module and is_imported(module) and vars(module).get(part.__name__) is part)

    return [part for _, part in _walked(value, len)._seen.values() if is_imported(part)]


def fingerprint(value: Any) -> str:
    total = hashlib.sha256()
    walker = _walked(value, total.update)
    packages = walker.tracker.packages
    total.update(repr(packages.versions(packages.with_requirements(walker.packages))).encode())
    total.update(repr(sorted(walker.own_code.items())).encode())
    return total.hexdigest()


def _is_library(file: str | None) -> bool:
    return not file or file.startswith(LIBRARIES) or is_installed(Path(file))


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    places = [vars(module).get("__file__"), *vars(module).get("__path__", ())]
    if not any(places):  # built into Python or a compiled package, or else made by a program
        top = sys.modules.get(module.__name__.partition(".")[0])
        return module.__name__ not in sys.stdlib_module_names and (top is module or _is_users(top))
    return module.__name__ != "guiderail" and not all(map(_is_library, places))


def _is_users_class(kind: type) -> bool:
    return _is_users(sys.modules.get(kind.__module__))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _members(owner: Any) -> list[tuple[str, Any]]:
    return [(k, v) for k, v in vars(owner).items() if not BOOKKEEPING.fullmatch(k)]


class _Walker(pickle.Pickler):
    """Pickle knows how to walk any data. These bytes are only hashed, and never loaded."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.tracker, self.packages = Tracker(), set[str]()
        self._seen: dict[object, tuple[int, Any]] = {}
        self.own_code: dict[str, str] = {}
        self._libraries: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        """What stands for a value that pickle would refuse, or know only by its name."""
        if isinstance(value, set | frozenset):  # whose order differs from process to process
            return [b"set", *sorted(value, key=repr)]
        if isinstance(value, os.PathLike):
            return [b"path", os.fspath(value)]
        if isinstance(value, MappingProxyType):
            return [b"mapping", dict(value)]
        if isinstance(value, property):
            return [value.fget, value.fset, value.fdel]
        if isinstance(value, cached_property):
            return [b"cached", value.func]
        if isinstance(value, CodeType):
            parts = "code", "consts", "names", "varnames", "argcount", "flags", "exceptiontable"
            return [getattr(value, f"co_{part}") for part in parts]
        if isinstance(value, str | FunctionType | ModuleType | type):
            key = value if isinstance(value, str) else id(value)
            if key in self._seen:
                return [self._seen[key][0]]
            self._seen[key] = len(self._seen), value
            return list(self._parts(value))
        wraps = callable(value) or isinstance(value, classmethod)
        if wraps and hasattr(value, "__wrapped__") and not hasattr(value, "__self__"):
            own = vars(value) if _is_users_class(type(value)) else None
            return [type(value), value.__wrapped__, own]
        return None

    def _parts(self, value: str | FunctionType | ModuleType | type) -> Iterator[Any]:
        if isinstance(value, str):
            yield value.encode(errors="surrogatepass")
            yield from self._named_by(value)
        elif isinstance(value, FunctionType):
            yield from self._of_function(value)
        elif isinstance(value, ModuleType):
            yield from self._of_module(value)
        elif _is_users_class(value):
            yield from (value.__qualname__.encode(), type(value), value.__bases__, _members(value))
            yield from self._assets(value.__module__)
        else:
            yield f"{value.__module__}.{value.__qualname__}".encode()
            self._note_library(*(base.__module__ for base in value.__mro__))

    def _named_by(self, text: str) -> Iterator[Any]:
        """A text may name a file, an environment variable, a module or a Gymnasium id."""
        module, colon, name = text.rpartition(":")
        if os.path.isfile(text):  # noqa: PTH113  # which takes any text
            yield file_digest(Path(text)).encode()
        yield os.environ.get(text)
        if colon and module in sys.modules:
            yield sys.modules[module]
        for spec in self._specs.get(name, ()):
            entry = spec.entry_point
            with suppress(Exception):  # one that cannot be loaded is not in use
                entry = gymnasium.envs.registration.load_env_creator(entry)
            yield [entry, spec.kwargs, spec.max_episode_steps, spec.additional_wrappers]

    @cached_property
    def _specs(self) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {}
        for id, spec in gymnasium.registry.items():
            for name in {id, id.rpartition("-v")[0] or id}:
                found.setdefault(name, []).append(spec)
        return found

    def _of_function(self, function: FunctionType) -> Iterator[Any]:
        code, known = function.__code__, function.__globals__
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it is empty
                yield cell.cell_contents
        if _is_library(code.co_filename):
            yield f"{known.get('__name__')}.{code.co_qualname}".encode()
            self._note_library(known.get("__name__", ""))
            return
        yield from (code, function.__defaults__, function.__kwdefaults__, vars(function))
        yield from self._assets(known.get("__name__", ""))
        steps = list(_instructions(code))
        for at, step in enumerate(steps):
            is_global = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
            if step.argval == "import_module" or (is_global and step.argval in DYNAMIC):
                raise UnknowableError(f"{code.co_qualname} uses `{step.argval}`")
            if is_global and step.argval in known and step.argval != "__file__":
                yield known[step.argval]
            elif step.opname == "IMPORT_NAME":
                level, names = (before.argval for before in steps[at - 2 : at])
                with suppress(ImportError):
                    yield __import__(step.argval, known, None, names, level)

    def _of_module(self, module: ModuleType) -> Iterator[Any]:
        yield module.__name__.encode()
        if _is_users(module):
            yield _members(module)
            yield from self._assets(module.__name__)
        else:
            self._note_library(module.__name__)

    def _assets(self, module: str) -> Iterator[bytes]:
        """The files of a user's package that are not Python, such as maps and compiled code."""
        top = module.partition(".")[0]
        if ("assets", top) not in self._seen and getattr(sys.modules.get(top), "__spec__", None):
            self._seen["assets", top] = len(self._seen), None
            for name in (name for name in package_files(top) if not name.endswith(".py")):
                yield f"{name} {self.tracker.content(self.tracker.path(name), False)}".encode()

    def _note_library(self, *modules: str) -> None:
        """With the packages that each imports, as Gymnasium's MuJoCo tasks import MuJoCo."""
        for module in set(modules) - self._libraries:
            self._libraries.add(module)
            file, names = getattr(sys.modules.get(module), "__file__", None) or "", {module}
            if file.startswith(OURS):  # one of guiderail's own environments
                code, packages = self.tracker.used_by(module, module, (), False)
                self.own_code |= code
                self.packages.update(packages)
            if file.endswith(".py") and is_installed(Path(file)):
                source = read_source(
                    Path(file), sys.modules[module].__package__ or "", broken_ok=True
                )
                names.update(name for part in source.statements for name in part.imports)
            self.packages.update(p for name in names for p in self.tracker.packages.providing(name))
