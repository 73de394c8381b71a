"""Keeps the record of what a process reads, as it reads it.

One watch lasts as long as its process, since a later stage may use what an earlier one loaded.
"""

import json
import logging
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import source_from_cache
from os.path import abspath  # unlike `Path.resolve`, it leaves a link as it is
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, Self, TextIO

from guiderail.pipeline import layout
from guiderail.pipeline.reads import events, readers
from guiderail.pipeline.reads.digests import signature
from guiderail.pipeline.reads.packages import PYTHON, package_of
from guiderail.pipeline.reads.places import INSTALLED, OURS, STANDARD, is_users
from guiderail.pipeline.reads.record import ALL, CONFLICT, OWN_CODE, Present, Reads

SYSTEM = ("/proc/", "/sys/", "/etc/", "/lib/", "/usr/lib/", "/usr/share/", *STANDARD)
OVERWRITES = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
UNWATCHED = (
    "your code uses %s, which guiderail could not watch. Name the files that it reads in `data`, "
    "or an edit to them will go unnoticed"
)

log = logging.getLogger(__name__)


def read_journal(path: Path) -> Reads | None:
    """What `Watch.journal` has left, if it was begun. A kill may have torn its last line."""
    with suppress(FileNotFoundError, ValueError):
        return Reads.of(map(json.loads, path.read_bytes().split(b"\n")[:-1]))
    return None


class Watch:
    def __init__(self, folders: layout.Folders, experiment: str) -> None:
        self.present, self._started = Present(folders), time.time()
        own = folders.results / experiment, folders.logs / experiment, folders.runs, folders.work
        self._unread = tuple(f"{os.path.normpath(folder.absolute())}/" for folder in own)
        self._store = f"{os.path.normpath(folders.store.absolute())}/"
        self._states: dict[tuple[str, str], str | None] = {}  # None, for what is no input
        self._names: dict[tuple[str, str], str] = {}  # by kind and path
        self._opened: dict[str, tuple[str, object]] = {}  # by path: its digest and signature then
        self._written: set[str] = set()
        self._set_aside: dict[str, str | None] = {}  # by module: a package that no result needs yet
        self._warned_of: set[str] = set()
        self._journal: tuple[int, TextIO] | None = None

    @contextmanager
    def watching(self, *, in_caller: bool = False) -> Iterator[Self]:
        """`in_caller` is for a user's own process, whose modules may be used without loading."""
        self._note("packages", PYTHON)
        for name, module in list(sys.modules.items()):
            file = isinstance(module, ModuleType) and vars(module).get("__file__")
            if isinstance(file, str) and name[0] != "_" and (in_caller or not is_users(file)):
                key = self._on_code(file, None)
                if key and in_caller:
                    self._keep_first_state(module, key)
        with events.hearing(self._on_event):
            yield self

    def reads(self) -> Reads:
        """So far. A file that this process has changed is no input."""
        with events.unheard():
            for path, (state, then) in list(self._opened.items()):
                name, same = self._names["files", path], signature(path) == then
                if path in self._written:
                    kept = same or self.present.look("files", name) == state
                    self._set("files", name, state if kept else None)
                elif not same:
                    self._set("files", name, CONFLICT)
            return Reads.of((*key, state) for key, state in list(self._states.items()))

    @contextmanager
    def journal(self, path: Path, before: Reads) -> Iterator[None]:
        """Keep `before`, and all that is read, in a file from which a killed run can go on."""
        states = (before | self.reads()).states()
        with path.open("a", encoding="utf-8") as file:
            print(*map(json.dumps, states), sep="\n", file=file, flush=True)
            self._journal = os.getpid(), file
            try:
                yield
            finally:
                self._journal = None

    def warn_of(self, programs: Iterable[str]) -> None:
        """Once for each."""
        if new := sorted({*programs} - self._warned_of):
            log.warning(UNWATCHED, ", ".join(new))
            self._warned_of.update(new)

    def _set(self, kind: str, name: str, state: str | None) -> None:
        self._states[kind, name] = state
        if self._journal and self._journal[0] == os.getpid():
            print(json.dumps([kind, name, state]), file=self._journal[1], flush=True)

    def _note(self, kind: str, name: str) -> tuple[str, str]:
        if (kind, name) not in self._states:
            self._set(kind, name, self.present.look(kind, name))
        return kind, name

    def _on_event(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        match event, *arguments:
            case "exec", CodeType() as code:
                self._on_code(code.co_filename, frame)
                self._count_imported(code, frame)
            case ("import", _, str(file), *_) | ("ctypes.dlopen", str(file)):
                self._on_code(file, frame)
            case "missed", module if readers.is_called_by_user(frame):
                self._note("code", f"{module.replace('.', '/')}.py")
            case "environ", _ if readers.is_called_by_user(frame):
                self._note("variables", ALL)
            case "getenv", _, name if not readers.MACHINE.fullmatch(name := _as_text(name)):
                if readers.counts(frame, through_libraries=False):
                    self._note("variables", name)
            case "open", file, _, int(flags):
                self._on_open(_as_text(file), flags, frame)
            case "sqlite3.connect", file if file != ":memory:":
                self._on_open(_as_text(file), os.O_RDWR, frame)
            case "stat", file, *_:
                self._on_read("paths", _as_text(file), frame)
            case "os.listdir" | "os.scandir", folder:
                self._on_read("folders", "." if folder is None else _as_text(folder), frame)
            case "os.mkdir", folder, *_ if not signature(folder):
                self._on_write(_as_text(folder))
            case "os.rename", _, file, *_:
                self._on_write(_as_text(file))
            case "tempfile.mkdtemp", folder:
                self._unread += (f"{abspath(_as_text(folder))}/",)
            case _ if event in events.STARTS and readers.counts(frame):
                self._note("programs", _program(event, arguments))

    def _count_imported(self, code: CodeType, frame: FrameType) -> None:
        """A package that was set aside is not loaded again, when a result comes to need it."""
        modules = self._set_aside.keys() & _names_in(code) if self._set_aside else ()
        if modules and readers.loads_for_result(frame):
            for package in filter(None, map(self._set_aside.pop, modules)):
                self._note("packages", package)

    def _keep_first_state(self, module: ModuleType, key: tuple[str, str]) -> None:
        """Python goes on with a module as it loaded it, whatever has become of its file."""
        first = vars(module.__spec__ or module).setdefault("_guiderail_state", self._states[key])
        if first != self._states[key]:
            self._set(*key, first)

    def _on_code(self, file: str, frame: FrameType | None) -> tuple[str, str] | None:
        """Gives what it counts as."""
        if file.startswith(OURS):
            name = OWN_CODE + file.removeprefix(OURS)
            serves = readers.SERVING.match(name.replace("/", "."))
            return None if serves else self._note("code", name)
        if (place := INSTALLED.match(file)) and place["top"] in readers.INERT:
            return None
        package = package_of(file)
        if place and ("packages", package) not in self._states:
            if frame and not readers.loads_for_result(frame):
                self._set_aside[place["top"]] = package
                return None
            for option in readers.JAX_SWITCHES if place["top"] == "jax" else ():
                self._note("variables", option.upper())
        if package:
            return self._note("packages", package)
        path = re.sub(r"(?<=\.zip)/.*", "", abspath(file))
        if self._may_be_input(path) and path not in self._written and signature(path) and file:
            return self._note("code", self.present.places.name(path))
        return None

    def _on_open(self, given: str, flags: int, frame: FrameType) -> None:
        if given.endswith(".pyc"):
            _refuse_if_doubtful(given)
        elif not flags & OVERWRITES:
            self._on_read("files", given, frame)
        if flags & (OVERWRITES | os.O_RDWR):
            self._on_write(given)

    def _may_be_input(self, path: str) -> bool:
        system = path.startswith(SYSTEM) and not INSTALLED.match(path)
        return not (system or f"{path}/".startswith(self._unread))

    def _on_read(self, kind: str, given: str, frame: FrameType) -> None:
        path = abspath(given)
        is_new = given and (kind, path) not in self._names
        if not (is_new and self._may_be_input(path)):
            return
        if not readers.counts(frame, through_libraries=kind != "paths"):
            return
        if (
            (kind != "folders" and path in self._written)
            or (kind != "files" and f"{path}/".startswith(self._store))
            or (kind == "paths" and self.present.places.root.is_relative_to(path))
        ):
            return
        if package := package_of(path):
            self._note("packages", package)
        elif kind == "files" and self._is_saved_by_torch(path, frame):
            self._on_write(path)
        else:
            self._names[kind, path] = name = self.present.places.name(given)
            then = signature(path)
            if (state := self._states[self._note(kind, name)]) and kind == "files":
                self._opened[path] = state, then
                self._set("paths", name, None)  # its content says more

    def _is_saved_by_torch(self, path: str, frame: FrameType) -> bool:
        """`torch.save` writes from compiled code, so only the file's time shows it."""
        loading = frame.f_globals.get("__name__") == "torch.serialization"
        return loading and Path(path).exists() and Path(path).stat().st_ctime > self._started

    def _on_write(self, given: str) -> None:
        path = abspath(given)
        if not given or path in self._written or not self._may_be_input(path):
            return
        self._written.add(path)
        if not signature(path) and not path.startswith(self._store) and "__pycache__" not in path:
            self.present.note_created(Path(path))
        if name := self._names.get(("paths", path)):
            self._set("paths", name, None)


def _as_text(path: object) -> str:
    """Nothing for what is no path, such as the number of an open file."""
    return os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else ""


def _names_in(code: CodeType) -> set[str]:
    """Among them are the modules that it imports, which are loaded only once."""
    inner = (part for part in code.co_consts if isinstance(part, CodeType))
    own = {name.partition(".")[0] for name in code.co_names}
    return own.union(*map(_names_in, inner)) if is_users(code.co_filename) else own


def _program(event: str, arguments: tuple[Any, ...]) -> str:
    """Its name alone. Its arguments and a server's address may be secret."""
    if event == "subprocess.Popen" and (name := Path(_as_text(arguments[0])).name):
        return name
    return {"socket.connect": "a server", "os.system": "a shell"}.get(event, "another process")


def _refuse_if_doubtful(bytecode: str) -> None:
    """Python would run old bytecode, if an edit kept the source's size and its time in seconds."""
    with suppress(ValueError, FileNotFoundError):
        source = Path(source_from_cache(bytecode))
        # An installer may link a file anew without changing it.
        edited = source.stat().st_ctime if is_users(str(source)) else source.stat().st_mtime
        if edited >= Path(bytecode).stat().st_mtime and not bytecode.startswith(SYSTEM):
            raise OSError("it may be out of date")  # and so Python compiles the source
