"""The caller's environments and functions: their names in config, and whether they have changed."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from itertools import count
from typing import Any
from uuid import uuid4

from guiderail.api.arithmetic import jax_switches
from guiderail.api.pickling import Digest, is_importable
from guiderail.envs.adapters.spec import GIVEN, MEASURES, REGISTRIES
from guiderail.envs.adapters.user.user_code import brief
from guiderail.errors import GuiderailError
from guiderail.io.files import digest
from guiderail.io.options import OPTIONS, packed_options
from guiderail.pipeline.reads.places import Places, is_users

KEYS = (
    "environment",
    "describe",
    "picture",
    "rule",
    "situation",
    "trainer",
    *MEASURES,
)  # that name code
TABLES = ("goals", "skills")  # of functions, by name
UNKNOWN = (
    "guiderail cannot tell whether `%s` has changed, as it %s. The runs that use it are trained "
    "again in every call"
)

log = logging.getLogger(__name__)


@dataclass
class Code:
    functions: dict[tuple[str, str], Callable[..., Any]] = field(default_factory=dict)
    _texts: list[tuple[str, str]] = field(default_factory=list)  # ids and names, with their keys

    def named_in(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """The keys of a study or a task as config has them, with a name for each function."""
        named = {key: self._value(key, value) for key, value in keys.items()}
        if isinstance(tasks := keys.get("tasks"), Mapping):
            self._texts += [("environment", str(name)) for name in tasks]  # each may be an id
            named["tasks"] = {name: self._task(task) for name, task in tasks.items()}
        elif isinstance(tasks, list | tuple):
            named["tasks"] = [self._task(task) for task in tasks]
        return named

    def _value(self, key: str, value: Any) -> Any:
        if key.lower() in OPTIONS and isinstance(value, Mapping):
            try:
                return packed_options(value)
            except ValueError as error:
                raise GuiderailError(f"guiderail.run: {key}: {error}") from None
        if key in TABLES and isinstance(value, Mapping):
            return {name: self._name(key, code) for name, code in value.items()}
        if key == "arms" and isinstance(value, Mapping):
            return {n: self.named_in(a) if isinstance(a, Mapping) else a for n, a in value.items()}
        if key == "mechanism" and isinstance(value, list | tuple):
            return [self._name(key, one) for one in value]
        return self._name(key, value) if key in (*KEYS, "mechanism") else value

    def _task(self, task: Any) -> Any:
        return self.named_in(task) if isinstance(task, Mapping) else self._name("environment", task)

    def _name(self, key: str, code: Any) -> str | bool | None:
        if key == "picture" and isinstance(code, bool):
            return code
        if code is None or isinstance(code, str):
            self._texts += [(key, code)] if code else []
            return code
        if key == "environment" and hasattr(code, "step") and not isinstance(code, type):
            raise GuiderailError(
                f"guiderail.run: {key}: training needs many copies of it, so give its id, or a "
                "function that makes a new one, such as `lambda: MyEnv()`"
            )
        if not callable(code):
            raise GuiderailError(
                f"guiderail.run: {key}: should be a function, but is {brief(code)}"
            )
        stem = getattr(getattr(code, "func", code), "__name__", "")  # `func`, of a partial
        module = code.__module__ if is_importable(code) else GIVEN
        stem = f"{module}:{stem if stem.isidentifier() else key}"
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        return next(name for name in names if self.functions.setdefault((key, name), code) is code)

    @cached_property
    def digests(self) -> dict[tuple[str, str], Digest | str]:
        """By key and name. A text says why there is none."""
        for module, colon, _ in (name.partition(":") for _, name in self._texts):
            if colon and module not in REGISTRIES:
                with suppress(Exception, SystemExit):  # the stage that needs it says what is wrong
                    import_module(module)
        found: dict[tuple[str, str], Digest | str] = {}
        for key, name in (*self.functions, *self._texts):
            try:
                own = Digest([self.functions.get((key, name), name), jax_switches()], Places())
                found[key, name] = f"uses `{min(own.dynamic)}`" if own.dynamic else own
            except Exception as error:  # an object's own methods may raise anything
                found[key, name] = f"cannot be pickled ({error})"
        return found

    def states(self) -> dict[str, str]:
        """For the plan, by name. Code that has no digest is new each time."""
        found: dict[str, str] = {}
        for (key, name), own in sorted(self.digests.items()):
            if isinstance(own, str):
                log.warning(UNKNOWN, key, own)
            state = uuid4().hex if isinstance(own, str) else own.text
            found[name] = digest([found.get(name), state])[:16]
        return found

    @contextmanager
    def read_afresh(self) -> Iterator[None]:
        """For a call in the caller's own process, so that a watch sees all that this code reads.

        Its caches are emptied first, and the user's modules that it loads are forgotten after.
        """
        for own in self.digests.values():
            for cached in () if isinstance(own, str) else own.caches:
                cached.cache_clear()
        before = set(sys.modules)
        try:
            yield
        finally:
            for name in sys.modules.keys() - before:
                file = vars(sys.modules[name]).get("__file__") or ""
                if file.endswith(".py") and is_users(file):
                    parent, _, own_name = name.rpartition(".")
                    del sys.modules[name]
                    if parent in before:
                        vars(sys.modules[parent]).pop(own_name, None)
