"""Hands the caller's functions to a worker process, and checks that they are the same there.

What `__main__` defines is pickled whole. A module is imported afresh, so a worker's copy differs
from the caller's if the file was edited, or a global was set, after the caller imported it.
"""

import io
import marshal
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pickle import PicklingError
from types import CodeType
from typing import Any

import cloudpickle
import gymnasium

from guiderail.api.arithmetic import jax_as_in_a_job, jax_options, set_jax_options
from guiderail.api.user_code import Code
from guiderail.envs.adapters.user.user_code import giving
from guiderail.errors import GuiderailError
from guiderail.pipeline.tracking.objects import UnknowableError, fingerprint, imported_by
from guiderail.studies.gymnasium.config import GymnasiumConfig

DIFFERS = (
    "`{}` is not the same in a new process, as happens if its module was edited or changed after "
    "it was imported, or if it depends on the order of a set"
)

_for_life = ExitStack()  # in a worker


class Handover:
    """It is made in the caller's process, and `install` is called in a worker's."""

    def __init__(self, code: Code, config: GymnasiumConfig, keys: Mapping[str, Any]) -> None:
        """`keys` are as the caller gave them. A text among them may name a module."""
        for (key, _), function in code.functions.items():
            try:
                _pickled(function)
            except Exception as error:  # an object's own methods may raise anything
                raise GuiderailError(f"`{key}` cannot be pickled ({error})") from None
        self._imported: dict[str, tuple[bytes, str]] = {}
        for key, value in keys.items():
            try:
                if parts := imported_by(value):
                    self._imported[key] = _pickled(parts), fingerprint(parts)
            except (UnknowableError, PicklingError) as error:
                raise GuiderailError(f"`{key}` cannot be checked in a worker, as {error}") from None
        self._given = _pickled((code, config))  # together, as they may share globals
        self._registered = _registered_environments()
        self._jax_options = jax_options()
        self._behaviour = code.fingerprints(config, kept=False)

    def install(self) -> None:
        """Raises `GuiderailError` if this process would not compute what the caller's does."""
        warnings.filterwarnings("ignore", ".*Overriding environment")  # as its module is imported
        for id, spec in self._registered.items():
            with suppress(Exception):  # if it is in use, the trial below fails
                gymnasium.registry[id] = cloudpickle.loads(spec)
        set_jax_options(self._jax_options)
        _for_life.enter_context(jax_as_in_a_job())
        for key, (parts, _) in self._imported.items():
            _in_worker(f"`{key}`", cloudpickle.loads, parts)
        code, config = _in_worker("your code", cloudpickle.loads, self._given)
        _for_life.enter_context(giving(code.functions))

        def behaviour() -> Any:
            return _in_worker("your code", lambda: code.fingerprints(config, kept=False))

        for (task, key), found in behaviour().items():
            # What differs from one trial to the next is random, and no worse for being here.
            if found != self._behaviour[task, key] and found == behaviour()[task, key]:
                raise GuiderailError(DIFFERS.format(key))
        for key, (parts, expected) in self._imported.items():
            if _in_worker(f"`{key}`", fingerprint, cloudpickle.loads(parts)) != expected:
                raise GuiderailError(DIFFERS.format(key))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """Cloudpickle drops the name of a function's file, which messages about it give."""
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _pickled(value: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _in_worker(subject: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        raise GuiderailError(f"{subject} does not load in a new process ({error})") from None


def _registered_environments() -> dict[str, bytes]:
    """A script may have registered its own, or imported a package that does."""
    pickled = {}
    for id, spec in gymnasium.registry.items():
        with suppress(Exception):
            pickled[id] = _pickled(spec)
    return pickled
