"""Asks an experiment's unusable answers again, and undoes all that was made from them."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.io.files import digest, write_atomic
from guiderail.io.locks import in_turn
from guiderail.llm.config import ModelConfig
from guiderail.llm.ledger import Ledger
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.source import Source
from guiderail.llm.store import Store
from guiderail.llm.transcript import TRANSCRIPT, keyed_lines, records_under, transcripts_under
from guiderail.llm.writing import require_writable
from guiderail.pipeline import layout
from guiderail.pipeline.arithmetic import fix_arithmetic
from guiderail.pipeline.plan import Plan

JOURNAL = "journal.jsonl"


@dataclass(frozen=True)
class Discarded:
    questions: list[Request]
    stages: list[str]  # as <experiment>/<stage>
    runs: int


def discard_unusable(plan: Plan) -> Discarded:
    """Each step leaves what the next call needs to finish the work, should this one be killed."""
    if plan.asking.offline:
        raise GuiderailError(f"`offline` is true in '{plan.experiment}', so nothing can be asked")
    store, models = Store(layout.STORE), _models(plan)
    unusable = {
        record.request.key: record
        for record in (*store.unusable(plan.experiment), *records_under([plan.results]))
        if record.request.earlier and record.fault and digest(record.request.model) in models
    }
    if not unusable:
        return Discarded([], [], 0)
    require_writable(layout.STORE)
    for record in unusable.values():
        store.note_unusable(plan.experiment, record)
    old = _OldAnswers(list(unusable.values()))
    runs = sum(_undo_run(folder, old) for folder in sorted(layout.STORE.glob("runs/*")))
    stages = {stage for path in transcripts_under(layout.RESULTS) for stage in _undo(path, old)}
    stored = [Record(request=r, reply=reply) for r in old.requests if (reply := store.get(r))]
    paid = {record.request.key: record.reply.usd for record in stored if old.includes(record)}
    Ledger(layout.STORE, plan.experiment).add(paid)
    for ledger in Ledger.all_in(layout.STORE):
        ledger.discard(paid)
    for key in paid:
        store.path(key).unlink(missing_ok=True)
    store.forget_unusable(unusable)
    return Discarded([r for r in old.requests if not r.earlier], sorted(stages), runs)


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
    """Both answers to each question, from the record of its second."""

    def __init__(self, seconds: list[Record]) -> None:
        self.requests: list[Request] = []
        self._texts: dict[str, str] = {}
        for second in seconds:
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


def _undo(transcript: Path, old: _OldAnswers) -> Iterator[str]:
    """Gives its stage, if that was done. Left in a transcript, the answers would refill a store."""
    if lines := old.lines_in(transcript):
        for folder in transcript.relative_to(layout.RESULTS).parents:
            if (receipt := layout.RESULTS / folder / layout.RECEIPT).is_file():
                receipt.unlink()
                yield folder.as_posix()
                break
        with transcript.open("rb") as file:
            kept = b"".join(line for line in file if line not in lines)
        write_atomic(transcript, kept)
