"""The record of what a stage read, and the state that each such thing is in now."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from guiderail.io.files import digest
from guiderail.pipeline import layout
from guiderail.pipeline.reads.digests import MISSING, code_digest, content_digest
from guiderail.pipeline.reads.packages import package_state
from guiderail.pipeline.reads.places import Places
from guiderail.pipeline.reads.readers import MACHINE

CONFLICT = "changed while the stage ran"
ALL = "(all)"  # among the variables, for code that goes through them all
OWN_CODE = "guiderail/"  # starts the name of each of our modules
# Tools make these in any folder, so they are left out of its list.
LITTER = {"__pycache__", ".ipynb_checkpoints", ".snakemake", "dvc.lock", layout.OUTPUT_MARK}


class Reads(BaseModel):
    """Each thing by its name, with the state that it was in. Files are named as in `Places`."""

    model_config = ConfigDict(frozen=True)

    code: dict[str, str] = {}  # modules that were loaded, or looked for in vain
    packages: dict[str, str] = {}
    files: dict[str, str] = {}  # that were opened
    paths: dict[str, str] = {}  # whose existence or size was looked up
    folders: dict[str, str] = {}  # that were listed
    variables: dict[str, str] = {}  # of the environment
    programs: dict[str, str] = {}  # that were started or talked to, and could not be watched

    @classmethod
    def of(cls, states: Iterable[tuple[str, str, str | None]]) -> Self:
        """From each kind, name and state. A later None takes an entry back."""
        found: dict[str, dict[str, str]] = {kind: {} for kind in cls.model_fields}
        for (kind, name), state in sorted({(k, n): state for k, n, state in states}.items()):
            if state is not None:
                found[kind][name] = state
        return cls(**found)

    def states(self) -> list[tuple[str, str, str]]:
        return [(kind, name, state) for kind, entries in self for name, state in entries.items()]

    def __or__(self, other: Self) -> Self:
        first = {(kind, name): state for kind, name, state in self.states()}
        later = (
            (kind, name, state if first.get((kind, name), state) == state else CONFLICT)
            for kind, name, state in other.states()
        )
        return self.of([*self.states(), *later])

    def only(self, *kinds: str) -> Self:
        return type(self)(**{kind: getattr(self, kind) for kind in kinds})


def what_changed(old: BaseModel, new: BaseModel) -> str:
    """In words, between two recipes or two records of reads. Nothing if they are equal."""
    changes = []
    for (part, before), (_, after) in zip(old, new, strict=True):
        if isinstance(before, dict) and isinstance(after, dict):
            keys = [key for key in after | before if before.get(key) != after.get(key)]
            more = f" and {len(keys) - 3} more" if len(keys) > 3 else ""
            changes += [f"{part} changed: {', '.join(keys[:3])}{more}"] if keys else []
        elif before != after:
            changes.append(f"{part} changed")
    return "; ".join(changes)


class Present:
    """The state of things now. `state` looks at each once, so make a new one to look again."""

    def __init__(self, folders: layout.Folders) -> None:
        self.places, self.state = Places(), cache(self.look)
        self._variables = {k: v for k, v in sorted(os.environ.items()) if not MACHINE.fullmatch(k)}
        self._outputs = {(folders.root / name).absolute() for name in layout.OUTPUTS}
        self._created = folders.store.absolute() / "created"  # by runs, as a name on each line

    def of(self, reads: Reads) -> Reads:
        """The same things, as they are today."""
        now: Any = {kind: {name: self.state(kind, name) for name in own} for kind, own in reads}
        return Reads.model_construct(**now)

    def changes(self, reads: Reads) -> str:
        return what_changed(reads, self.of(reads))

    def look(self, kind: str, name: str) -> str:
        if kind == "programs":
            return "not watched"
        if kind == "variables":
            value = self._variables if name == ALL else self._variables.get(name)
            return MISSING if value is None else digest(value)[:12]
        if kind == "packages":
            return package_state(name, self.places)
        try:
            path = self.places.path(name)
            if kind == "code":
                return code_digest(path, ours=name.startswith(OWN_CODE))
            if kind == "files":
                return content_digest(path)
            if kind == "folders":
                return digest(self._listing(path))[:16]
            return "folder" if path.is_dir() else f"{path.stat().st_size} bytes"
        except OSError:
            return MISSING

    def note_created(self, path: Path) -> None:
        """Call it before a run creates a file or a folder, which then counts in no listing."""
        with suppress(OSError), self._created.open("a", encoding="utf-8") as file:
            file.write(f"{self._entry(path)}\n")

    def _entry(self, path: Path) -> str:
        return ascii(os.path.relpath(path, self.places.root))

    def _listing(self, folder: Path) -> list[str]:
        created = set(
            self._created.read_text("utf-8").split("\n") if self._created.exists() else ()
        )
        return sorted(
            path.name
            for path in (folder.iterdir() if folder.is_dir() else ())
            if not (path.name in LITTER or path in self._outputs or self._entry(path) in created)
            and not os.path.exists(path / layout.OUTPUT_MARK)  # it never raises
        )
