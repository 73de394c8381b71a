"""Asks an experiment's unusable answers again, and undoes all that was made from them."""

import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.io.files import digest, write_atomic
from guiderail.io.locks import in_turn
from guiderail.llm.config import Asking, ModelConfig
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.source import Source
from guiderail.llm.store.answers import Store
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.store.writing import require_writable
from guiderail.llm.transcript import TRANSCRIPT, keyed_lines, records_under, transcripts_under
from guiderail.pipeline import layout
from guiderail.pipeline.arithmetic import fix_arithmetic
from guiderail.pipeline.plan.nodes import Plan

JOURNAL = "journal.jsonl"


@dataclass(frozen=True)
class Discarded:
    questions: list[Request]
    stages: list[str]  # as <experiment>/<stage>
    runs: int


def discard_unusable(plan: Plan) -> Discarded:
    """Each step leaves what the next call needs to finish the work, should this one be killed."""
    _require_online(plan.asking)
    folders, store = plan.folders, Store(plan.folders.answers)
    # From Python, an earlier call may have had a ledger of another name.
    noted = store.unusable() if folders.ledger else store.unusable(plan.experiment)
    ledger = Ledger(store.folder, folders.ledger or plan.experiment)
    old = _OldAnswers([*noted, *records_under([plan.results])], _models(plan))
    if not old.requests:
        return Discarded([], [], 0)
    require_writable(store.folder)
    for record in old.seconds.values():
        store.note_unusable(ledger.experiment, record)
    runs = sum(_undo_run(folder, old) for folder in sorted(folders.runs.glob("*")))
    transcripts = transcripts_under(folders.results)
    stages = {stage for path in transcripts for stage in _undo(folders.results, path, old)}
    _remove(old, store, ledger)
    return Discarded([r for r in old.requests if not r.earlier], sorted(stages), runs)


def discard_stored(model: ModelConfig, asking: Asking, store: Store, ledger: Ledger) -> None:
    """For a model outside any experiment, whose answers are in its store alone."""
    _require_online(asking)
    old = _OldAnswers(list(store.unusable()), [digest(model.identity)])
    if old.requests:
        require_writable(store.folder)
        _remove(old, store, ledger)


def _require_online(asking: Asking) -> None:
    if asking.offline:
        raise GuiderailError("`offline` is true, so nothing can be asked again")


def _remove(old: "_OldAnswers", store: Store, ledger: Ledger) -> None:
    """What they cost stays counted."""
    stored = [Record(request=r, reply=reply) for r in old.requests if (reply := store.get(r))]
    paid = {record.request.key: record.reply.usd for record in stored if old.includes(record)}
    ledger.add(paid)
    for other in Ledger.all_in(store.folder):
        other.discard(paid)
    for key in paid:
        store.path(key).unlink(missing_ok=True)
    store.forget_unusable(old.seconds)


def ask_again(plan: Plan, questions: list[Request]) -> list[Reply]:
    """From this host, under the experiment's budget. A stage judges the answers when it runs."""
    fix_arithmetic(threads=1)
    direct = plan.asking.model_copy(update={"relay": False})
    store, ledger = Store(layout.STORE), Ledger(layout.STORE, plan.experiment)
    replies = []
    for identity, model in _models(plan).items():
        with Source(model, direct, store, ledger) as source:
            replies += source.answer([r for r in questions if digest(r.model) == identity])
    return replies


def _models(plan: Plan) -> dict[str, ModelConfig]:
    return {digest(n.model.identity): n.model for n in plan.nodes.values() if n.model}


class _OldAnswers:
    """Both answers to each question whose second was unusable, of some models' identities."""

    def __init__(self, records: list[Record], models: Collection[str]) -> None:
        self.seconds = {
            record.request.key: record
            for record in records
            if record.request.earlier and record.fault and digest(record.request.model) in models
        }
        self.requests: list[Request] = []
        self._texts: dict[str, str] = {}
        for second in self.seconds.values():
            assert second.request.earlier
            first = second.request.model_copy(update={"earlier": None})
            self.requests += [first, second.request]
            self._texts[first.key] = second.request.earlier[0]
            self._texts[second.request.key] = second.reply.text

    def includes(self, record: Record) -> bool:
        """A colleague's transcript may have a good answer to the same question."""
        return bool(record.fault) or record.reply.text == self._texts[record.request.key]

    def lines_in(self, path: Path) -> set[bytes]:
        lines = (line for key, _, line in keyed_lines(path) if key in self._texts)
        return {line for line in lines if (r := Record.from_line(line)) and self.includes(r)}


def _undo_run(folder: Path, old: _OldAnswers) -> bool:
    """Finished or not: a checkpoint has learnt from the old answers too."""
    records = [folder / "out" / TRANSCRIPT, folder / JOURNAL]
    if not any(path.is_file() and old.lines_in(path) for path in records):
        return False
    with in_turn(folder / "lock", f"the job that is training in {folder}"):
        (folder / "finished.json").unlink(missing_ok=True)
        for part in filter(Path.exists, (folder / "checkpoints", folder / "out")):
            shutil.rmtree(part)
        (folder / JOURNAL).unlink(missing_ok=True)
    return True


def _undo(results: Path, transcript: Path, old: _OldAnswers) -> Iterator[str]:
    """Gives its stage, if that was done. Left in a transcript, the answers would refill a store."""
    if lines := old.lines_in(transcript):
        for folder in transcript.relative_to(results).parents:
            if (receipt := results / folder / layout.RECEIPT).is_file():
                receipt.unlink()
                yield folder.as_posix()
                break
        with transcript.open("rb") as file:
            kept = b"".join(line for line in file if line not in lines)
        write_atomic(transcript, kept)
