"""Finished runs, kept under a digest of their recipe and inputs, each with what it read."""

import logging
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from guiderail.errors import GuiderailError
from guiderail.io.files import digest, file_digest, files_under, json_text, read_json, write_atomic
from guiderail.io.locks import if_free, in_turn
from guiderail.pipeline.cache.migrations import old_reads
from guiderail.pipeline.cache.provenance import RunProvenance
from guiderail.pipeline.cache.receipts import Receipt
from guiderail.pipeline.plan.nodes import CODE_PARTS, Frozen, Node, Plan
from guiderail.pipeline.reads.record import Present, Reads
from guiderail.report.specs import GATE
from guiderail.study import seed_folder

FORMAT = 3
SEED_FOLDER = re.compile(r"seed_\d+")

Inputs = list[tuple[str, str, str]]  # a parent, a path in it, and a digest

log = logging.getLogger(__name__)


class Finished(Frozen):
    """finished.json, which is written last."""

    format: int = FORMAT
    stage: str = ""  # the folder of the one that made it
    given: str = ""
    reads: Reads
    outputs: dict[str, str]
    provenance: dict[str, Any]


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    seed: int
    given: str  # a digest of what made it, apart from code and what it read

    @property
    def out(self) -> Path:
        return self.folder / "out"

    @property
    def checkpoints(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def journal(self) -> Path:
        return self.folder / "journal.jsonl"

    @property
    def reads_so_far(self) -> Path:
        """What its checkpoints depend on."""
        return self.folder / "reads.jsonl"

    @classmethod
    def of(cls, plan: Plan, node: Node, parents: Mapping[str, Receipt]) -> list[Self]:
        """One for each seed of the stage."""
        inputs, runs = _inputs_by_parent(node, parents), []
        recipe = node.recipe.model_dump()
        code = [recipe.pop(part) for part in CODE_PARTS]
        for seed in node.seeds:
            recipe["settings"]["seeds"] = [seed]
            given = digest([recipe, *_inputs_of(seed, inputs)])
            runs.append(cls(plan.folders.runs / digest([given, code])[:32], seed, given))
        return runs

    def lock(self) -> AbstractContextManager[None]:
        waiting_for = f"another job that is training the same seed {self.seed}"
        return in_turn(self.folder / "lock", waiting_for)

    def lock_if_free(self) -> AbstractContextManager[bool]:
        return if_free(self.folder / "lock")

    def record(self) -> Finished | None:
        """As it was written. The run's files may have been damaged since."""
        return _read(self.folder / "finished.json")

    def finished(self) -> Finished | None:
        """None unless it is whole."""
        if not (self.folder / "finished.json").exists():
            return None
        record = self.record()
        if record and record.outputs == _digests(self.out):
            return record
        log.warning("the finished run in %s is damaged, so it is trained again", self.folder)
        return None

    def finish(self, stage: Path, reads: Reads, provenance: dict[str, Any]) -> Finished:
        record = Finished(
            stage=stage.as_posix(),
            given=self.given,
            reads=reads,
            outputs=_digests(self.out),
            provenance=provenance,
        )
        write_atomic(self.folder / "finished.json", json_text(record.model_dump()))
        shutil.rmtree(self.checkpoints, ignore_errors=True)
        self.reads_so_far.unlink(missing_ok=True)
        return record

    def shelve(self) -> None:
        """Keep a finished run beside its folder, for when what it read is as it was again."""
        if record := self.finished():
            name = f"{self.folder.name}.{digest(record.reads.model_dump())[:12]}"
            self._move_to(replace(self, folder=self.folder.with_name(name)))
        self.discard()

    def take_from_shelf(self, present: Present) -> Finished | None:
        for folder in self.folder.parent.glob(f"{self.folder.name}.*"):
            record = (shelved := replace(self, folder=folder)).record()
            if record and not present.changes(record.reads):
                shelved._move_to(self)
                shutil.rmtree(folder)
                return self.finished()
        return None

    def _move_to(self, other: Self) -> None:
        other.discard()
        shutil.rmtree(other.out, ignore_errors=True)
        other.folder.mkdir(exist_ok=True)
        for name in ("out", "finished.json"):
            (self.folder / name).rename(other.folder / name)

    def discard(self) -> None:
        for file in (self.folder / "finished.json", self.reads_so_far, self.journal):
            file.unlink(missing_ok=True)
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def discard_once(self, call: str) -> None:
        """A forced job that Slurm submits again goes on from where it was."""
        mark = self.folder / "forced"
        if not mark.exists() or mark.read_bytes() != call.encode():
            self.discard()
            write_atomic(mark, call)


def every_finished(plan: Plan) -> Iterator[tuple[StoredRun, Finished]]:
    for path in plan.folders.runs.glob("*/finished.json"):
        if record := _read(path):
            seed = record.provenance["settings"]["seeds"][0]
            yield StoredRun(path.parent, seed, record.given), record


def _read(path: Path) -> Finished | None:
    try:
        data = read_json(path)
        if data["format"] > FORMAT:
            raise GuiderailError(f"{path} was written by a newer guiderail; upgrade to use it")
        RunProvenance.model_validate(data["provenance"])
        return Finished.model_validate({"reads": old_reads(data)} | data)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _inputs_by_parent(node: Node, parents: Mapping[str, Receipt]) -> list[dict[str, Inputs]]:
    """Each parent's files under the seed folder that holds them, or "" if none does."""
    found = []
    for name, receipt in parents.items():
        if name == GATE:  # a look says whether a run is made, and not how
            continue
        owned: dict[str, Inputs] = {}
        for path, content in receipt.outputs.items():
            inner = path.removeprefix(f"{node.needs[name]}/")
            top = inner.partition("/")[0]
            owner = top if SEED_FOLDER.fullmatch(top) else ""
            owned.setdefault(owner, []).append((name, inner, content))
        found.append(owned)
    return found


def _inputs_of(seed: int, parents: list[dict[str, Inputs]]) -> tuple[Inputs | None, Inputs | None]:
    """What all seeds share, and what is this one's own.

    A parent with no folder for the seed, such as a warm start with a seed of its own, counts whole.
    """
    shared: Inputs = []
    own: Inputs = []
    for owned in parents:
        own += owned.get(seed_folder(seed), [])
        for owner in [""] if seed_folder(seed) in owned else owned:
            shared += owned.get(owner, [])
    return shared or None, own or None


def _digests(folder: Path) -> dict[str, str]:
    return {name: file_digest(folder / name) for name in files_under(folder)}
