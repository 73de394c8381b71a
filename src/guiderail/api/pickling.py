"""The caller's functions as cloudpickle takes them: to send to a worker, or to make a digest."""

import dis
import functools
import hashlib
import io
import marshal
import os
import re
import sys
import threading
from contextlib import ExitStack, suppress
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeVar

import cloudpickle
import gymnasium

from guiderail.pipeline.reads.places import Places, is_users
from guiderail.pipeline.reads.readers import INERT, is_framework

Cached: type[Any] = type(functools.cache(print))
# They reach what no pickle holds.
DYNAMIC = {"eval", "exec", "globals"}
# What Python, cloudpickle and Pydantic keep in a function, a class or a module for themselves.
BOOKKEEPING = re.compile(
    r"_abc_impl|_cloudpickle_submodules|__(builtins|cached|dict|file|firstlineno|loader|path|"
    r"slotnames|spec|warningregistry|weakref|signature|pydantic_(?!fields__)\w+)__"
)
ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]+(?=>)")  # as in the docstring that a dataclass is given
CODE_PARTS = (
    *("code", "consts", "names", "varnames", "freevars", "cellvars", "exceptiontable"),
    *("argcount", "posonlyargcount", "kwonlyargcount", "flags"),
)
LOCKS = type(threading.Lock()), type(threading.RLock())
COMPILERS = ("jax", "jaxlib", "numba")  # their wrappers hold caches, and change no result


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """Cloudpickle drops the name of a function's file, and cannot take a cached function."""
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, Cached) and not is_importable(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def pickled(value: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def is_importable(value: Any) -> bool:
    """Whether another process would find a function or a class by its name."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    found = module and vars(module).get(getattr(value, "__name__", ""))
    return found is value and value.__module__ != "__main__"


def _is_users_module(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    files = [vars(module).get("__file__"), *vars(module).get("__path__", ())]
    return module.__name__ != "guiderail" and any(map(is_users, filter(None, files)))


def _is_users_function(function: FunctionType) -> bool:
    """The methods that attrs writes for a class hold hashes, which differ between processes."""
    return is_users(file := function.__code__.co_filename) and not file.startswith("<attrs")


def _is_library(module: ModuleType | None) -> bool:
    """Python's own, or a framework. An installed environment is neither."""
    name = module.__name__ if module else "__main__"
    top = name.partition(".")[0]
    is_plumbing = top in INERT or top in sys.stdlib_module_names
    return is_plumbing or is_framework(name) or name == "gymnasium.envs.registration"


def _settable(owner: ModuleType | type) -> dict[str, Any]:
    """What a script may have changed in an installed module or class, and its caches."""
    is_plain_module = isinstance(owner, ModuleType) and "__path__" not in vars(owner)

    def counts(value: Any) -> bool:
        if isinstance(value, ModuleType):  # one beside it, such as its package's settings
            return is_plain_module and value.__package__ == getattr(owner, "__package__", None)
        if isinstance(value, FunctionType):
            return _is_users_function(value)
        return isinstance(value, Cached) or _is_data(value)

    return {
        name: value
        for name, value in vars(owner).items()
        if (name[0] != "_" or callable(value)) and counts(value)
    }


def _is_data(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(_is_data, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float)


def _tidy(value: Any, depth: int = 3) -> Any:
    """A part of a reduced function or class, without what differs from one process to the next."""
    if isinstance(value, tuple) and depth:
        return [_tidy(part, depth - 1) for part in value]
    if isinstance(value, dict):
        return {k: v for k, v in value.items() if not BOOKKEEPING.fullmatch(str(k))}
    return None if isinstance(value, str) and re.fullmatch("[0-9a-f]{32}", value) else value


class Digest(cloudpickle.Pickler):  # type: ignore[misc]
    """Of a value as it is in memory, with the user's modules taken whole. It is never loaded.

    Attributes:
        imported: The parts that a worker would import afresh, and so might find otherwise.
        caches: Its functions that remember their results.
        dynamic: The names in DYNAMIC that its code uses.
    """

    def __init__(self, value: Any, places: Places) -> None:
        total = hashlib.sha256()
        super().__init__(SimpleNamespace(write=total.update))
        self.imported: list[Any] = []
        self.caches: list[Any] = []
        self.dynamic: set[str] = set()
        self._folders = sorted({str(places.root), *places.entries} - {"/"}, key=len, reverse=True)
        self._texts: set[str] = set()
        with ExitStack() as self._registered:
            self.dump(value)
        self.text = total.hexdigest()[:16]

    def persistent_id(self, value: Any) -> Any:
        """What stands for a value whose bytes would depend on the process, or on its folder."""
        if type(value) is str:
            folder = next((f for f in self._folders if f"{value}/".startswith(f"{f}/")), "")
            text = ADDRESS.sub("", value.removeprefix(folder)).encode(errors="surrogatepass")
            return [bool(folder), bytearray(text), *self._named_by(value)]
        if isinstance(value, os.PathLike):
            return [None, os.fspath(value)]
        if type(value) in (tuple, set, frozenset):
            return [type(value), *(value if type(value) is tuple else sorted(value, key=repr))]
        return None

    def _named_by(self, text: str) -> list[Any]:
        """A text may be `module:name`, or an id that is registered with Gymnasium."""
        if text in self._texts or len(text) > 200:
            return []
        self._texts.add(text)
        module, _, name = text.rpartition(":")
        owner, found = sys.modules.get(module), list[Any]()
        if owner and name in vars(owner):
            found.append(vars(owner)[name])
        versions = (f"{name}-v{version}" for version in range(10))
        for spec in filter(None, map(gymnasium.registry.get, (name, *versions))):
            entry: Any = spec.entry_point
            with suppress(Exception):  # one that cannot be loaded is not in use
                entry = gymnasium.envs.registration.load_env_creator(entry)
            found += [entry, spec.kwargs, spec.max_episode_steps, spec.additional_wrappers]
        return found

    def reducer_override(self, value: Any) -> Any:
        """A part is given as a state, since that may lead back to the value."""
        if (parts := self._parts(value)) is not None:
            return list, (), parts
        reduced = super().reducer_override(value)
        if reduced is NotImplemented or not isinstance(value, FunctionType | type):
            return reduced
        return list, (), _tidy(tuple(reduced[1:3]))

    def _parts(self, value: Any) -> list[Any] | None:
        """None leaves it to cloudpickle."""
        if isinstance(value, CodeType):
            loads = (step for step in dis.get_instructions(value) if step.opname == "LOAD_GLOBAL")
            if DYNAMIC & set(value.co_names):  # among which are attributes, as in `net.eval()`
                self.dynamic |= DYNAMIC & {step.argval for step in loads}
            modules = filter(None, map(sys.modules.get, value.co_names))  # that it may import
            parts = [getattr(value, f"co_{part}") for part in CODE_PARTS]
            arguments = sys.argv[1:] if "argv" in value.co_names else []
            return [*parts, *arguments, *filter(_is_users_module, modules)]
        if isinstance(value, ModuleType):
            if not _is_users_module(value) and _is_library(value):
                return [value.__name__]
            self.imported += [value] if value.__name__ != "__main__" else []
            return [
                _tidy(vars(value)) if _is_users_module(value) else _settable(value),
                value.__name__,
            ]
        if isinstance(value, FunctionType | type):
            return self._of_definition(value)
        if isinstance(value, Cached):
            self.caches += [] if _is_library(sys.modules.get(value.__module__)) else [value]
            return [value.__wrapped__]
        if isinstance(value, (TypeVar, *LOCKS)):
            return [type(value).__name__]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if type(value).__module__.startswith(COMPILERS) and hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            # Its own pickle has its address in memory.
            flat = value.detach().cpu().to_dense().contiguous().flatten()
            return [
                str(value.dtype),
                value.requires_grad,
                *value.shape,
                flat.view(torch.uint8).numpy(),
            ]
        return None

    def _of_definition(self, value: FunctionType | type) -> list[Any] | None:
        module = sys.modules.get(value.__module__ or "")
        if isinstance(value, FunctionType) and not _is_users_function(value):
            name = value.__globals__.get("__name__"), value.__code__.co_qualname
            home = None if _is_library(module) or _is_users_module(module) else module
            return [*name, home, *(value.__closure__ or ())]  # it may wrap one of the user's
        if _is_users_module(module):
            self.imported += [value] if is_importable(value) else []
            if module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                self._registered.callback(cloudpickle.unregister_pickle_by_value, module)
        elif isinstance(value, type) and not _is_library(module):
            self.imported += [value] if is_importable(value) else []
            return [value.__qualname__, module, _settable(value), *value.__bases__]
        return None
