"""Notes the files and packages that a user's code loads as a stage runs, however it loads them."""

import os
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import guiderail
from guiderail.errors import GuiderailError
from guiderail.pipeline.plan.nodes import Node
from guiderail.pipeline.tracking.code import Tracker, content_digest, data_digest
from guiderail.pipeline.tracking.loaded import Loaded, schema_digests
from guiderail.pipeline.tracking.packages import COMPUTES_WITH, INERT, installed_module
from guiderail.pipeline.tracking.syntax import read_source

# Python's audit events that load code, and where among their arguments the file is.
EVENTS = {"exec": 0, "import": 1, "open": 0, "ctypes.dlopen": 0}
NOT_THE_USERS = Path(sysconfig.get_path("stdlib")), Path(guiderail.__file__).parent
# What these load is for display or for asking a model, and not for the user's code.
ASIDES = (INERT - {"guiderail"}) | {"flax", "guiderail.llm"}

_watches: list["Watch"] = []
_busy = threading.local()


@cache
def _hook_in() -> None:
    """An audit hook cannot be taken out, so one serves every watch."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in EVENTS:
            for watch in tuple(_watches):  # several, if stages run in threads
                watch.notice(event, arguments)

    sys.addaudithook(hook)


class Watch:
    def __init__(self, node: Node, tracker: Tracker) -> None:
        self._tell: Callable[[Loaded], None] | None = None
        self._node, self._tracker = node, tracker
        self._thread = threading.current_thread()
        self._study = node.recipe.run.partition(":")[0].partition(".")[0]
        named = {self._study, *(module.partition(".")[0] for module in node.imports)}
        self._own = named - INERT - COMPUTES_WITH.keys()  # their files count, even if installed
        self._planned = {tracker.path(name).resolve(): name for name in node.recipe.code}
        self._files: dict[Path, tuple[str, str]] = {}  # digests, without and with docstrings
        self._generated: set[Path] = set()
        self._modules: set[str] = set()  # of packages, seen loading
        self._at_start: dict[Path, str] = {}
        self._imports: set[str] = set()  # of the files, which may have been loaded before
        self._schemas: set[str] = set()
        self._docstrings_are_read = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        if not self._node.watched:
            yield
            return
        self._at_start = self._at_start or {p: content_digest(p, False) for p in self._planned}
        _hook_in()
        _watches.append(self)
        try:
            yield
        finally:
            _watches.remove(self)

    @contextmanager
    def telling(self, tell: Callable[[Loaded], None]) -> Iterator[None]:
        """At once and after each change, so that a kill at any time leaves it known."""
        self._tell = tell
        try:
            self._changed()
            yield
        finally:
            self._tell = None

    def _changed(self) -> None:
        with self.paused():
            if self._tell:
                self._tell(self.loaded())

    def now(self, earlier: Loaded) -> Loaded:
        with self.paused():
            return earlier.now(self._node.recipe, self._tracker)

    def require_same_data(self) -> None:
        """Data is read where it lies, so an edit would reach a job that is running."""
        for name, planned in self._node.recipe.data.items():
            if data_digest(Path(name)) != planned:
                raise GuiderailError(f"`data`: {name} changed while the stage ran; run again")

    def shown(self, schema: type[BaseModel]) -> None:
        """A model is about to be shown this class's JSON schema."""
        if schema.__name__ not in self._schemas:
            self._schemas |= {schema.__name__, *schema.model_json_schema().get("$defs", ())}
            self._changed()

    def notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        file = arguments[EVENTS[event]]
        file = getattr(file, "co_filename", file)
        if not isinstance(file, str | Path) or getattr(_busy, "now", False):
            return
        if event == "open" and not str(file).endswith(".py"):
            return
        with self.paused():
            path = Path(file)
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._generated.add(path.resolve())
            elif self._note(path, runs=event != "open"):
                self._changed()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For this thread. The watch itself reads files, and loads modules."""
        before, _busy.now = getattr(_busy, "now", False), True
        try:
            yield
        finally:
            _busy.now = before

    def _note(self, path: Path, *, runs: bool) -> bool:
        """Says whether it is news."""
        if module := installed_module(path):
            if module.partition(".")[0] not in self._own:
                new = runs and module not in self._modules and self._is_for_the_user()
                self._modules.update([module] * new)
                return new
        elif any(map(path.is_relative_to, NOT_THE_USERS)):
            return False
        path = next(filter(Path.is_file, (path, path.parent)), path).resolve()  # or its zip file
        if path in self._files or path in self._generated or not path.is_file():
            return False
        self._files[path] = content_digest(path, False), content_digest(path, True)
        if path.suffix == ".py":
            source = read_source(path, broken_ok=True)
            self._docstrings_are_read |= source.reads_docstrings
            self._imports.update(name for part in source.statements for name in part.imports)
        return True

    def _is_for_the_user(self) -> bool:
        if threading.current_thread() is not self._thread:
            return False
        for frame, _ in traceback.walk_stack(sys._getframe()):
            top, *below = str(frame.f_globals.get("__name__")).split(".")
            if [top, *below] == ["guiderail", "pipeline", "runner"]:
                break
            if top in ASIDES or ".".join([top, *below[:1]]) in ASIDES:
                return False
        return True

    def loaded(self) -> Loaded:
        with self.paused():
            recipe = self._node.recipe
            return Loaded(
                code=dict(sorted(self._unplanned_files())),
                packages=self._tracker.packages.versions(self._packages() - recipe.packages.keys()),
                schemas=schema_digests(self._schemas, recipe, self._tracker),
            )

    def _unplanned_files(self) -> Iterator[tuple[str, str]]:
        """And those in the plan that were edited between the stage's start and their loading."""
        for path, digests in list(self._files.items()):
            if digests[0] != self._at_start.get(path) or self._docstrings_are_read:
                yield (
                    self._planned.get(path) or self._name(path),
                    digests[self._docstrings_are_read],
                )

    def _name(self, path: Path) -> str:
        """By its place in a package that config names, so that it is the same on any machine."""
        for top in sorted(self._own):
            if path.is_relative_to(place := self._tracker.path(f"{top}/").resolve()):
                return path.name if path == place else f"{top}/{path.relative_to(place).as_posix()}"
        return f"./{Path(os.path.relpath(path)).as_posix()}"

    def _packages(self) -> set[str]:
        packages = self._tracker.packages
        modules = {name.partition(".")[0] for name in list(sys.modules)}
        imported = (name for name in self._imports if name.partition(".")[0] in modules)
        wanted = (m for m in (*self._modules, *imported) if m.partition(".")[0] != self._study)
        direct = {name for module in wanted for name in packages.providing(module)} - INERT
        direct -= {name for name in direct if packages.is_editable(name)}  # its files count
        required = packages.with_requirements(direct) - direct - self._node.recipe.packages.keys()
        return direct | {name for name in required if packages.modules(name) & modules}
