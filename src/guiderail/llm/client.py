"""A model as a stage sees it: stored answers first, a repair for a bad one, all on record."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from guiderail.errors import GuiderailError
from guiderail.llm import wording
from guiderail.llm.config import Identity
from guiderail.llm.question import Fault, Question, Scores, T
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.source import Source
from guiderail.llm.transcript import read_transcript, write_transcript

Value = TypeVar("Value")

log = logging.getLogger(__name__)


class Client:
    """Implements `Model`. The journal outlives a kill, so a resumed run's transcript is whole."""

    def __init__(self, source: Source | None, journal: Path | None) -> None:
        self._given = source
        self._journal = journal
        self._noted: set[tuple[str, str]] = set()

    @property
    def _source(self) -> Source:
        if self._given is None:
            raise GuiderailError("this stage asks a model, but its `Stage` names none")
        return self._given

    @property
    def identity(self) -> Identity:
        return self._source.model

    def choose(self, questions: Sequence[Question]) -> list[Scores]:
        if not all(question.choices for question in questions):
            raise GuiderailError("`choose` was given a question with no choices")
        requests = self._source.as_answered([Request.of(self._source.model, q) for q in questions])
        chances = self._read(requests, lambda at, reply: wording.read_choice(requests[at], reply))
        return [
            Scores(read) if read else Scores((1 / len(r.choices),) * len(r.choices), usable=False)
            for r, read in zip(requests, chances, strict=True)
        ]

    def fill(self, questions: Sequence[Question], schema: type[T]) -> list[T | None]:
        form = schema.model_json_schema()
        requests = [Request.of(self._source.model, q, json_schema=form) for q in questions]
        return self._read(requests, lambda _, reply: wording.read_object(reply, schema))

    def write(
        self, questions: Sequence[Question], fault: Fault | Sequence[Fault] | None = None
    ) -> list[str | None]:
        def read(at: int, reply: Reply) -> str:
            text = wording.read_text(reply)
            check = fault[at] if isinstance(fault, Sequence) else fault
            if check and (found := check(text)):
                raise wording.UnusableError(found)
            return text

        requests = [Request.of(self._source.model, q, json_schema=None) for q in questions]
        return self._read(requests, read)

    def save_transcript(self, path: Path) -> None:
        if self._journal and self._journal.exists():
            write_transcript(path, read_transcript(self._journal))

    def _read(
        self, requests: list[Request], read: Callable[[int, Reply], Value]
    ) -> list[Value | None]:
        values: list[Value | None] = [None] * len(requests)
        unread = dict(enumerate(requests))
        for _ in range(2):
            replies = self._source.answer(list(unread.values()))
            asked, unread, records = unread, {}, []
            for (at, request), reply in zip(asked.items(), replies, strict=True):
                fault = ""
                try:
                    values[at] = read(at, reply)
                except wording.UnusableError as error:
                    fault = str(error)
                    unread[at] = request.model_copy(update={"earlier": (reply.text, fault)})
                records.append(Record(request=request, reply=reply, fault=fault))
            self._note(records)
            self._source.review(records)
        if unread:
            log.warning("%d of %d answers are unusable, asked twice", len(unread), len(requests))
        return values

    def _note(self, records: list[Record]) -> None:
        if self._journal is None:
            return
        new = {(r.request.key, r.fault): r for r in records}
        if lines := [record.to_line() for name, record in new.items() if name not in self._noted]:
            self._journal.parent.mkdir(parents=True, exist_ok=True)
            with self._journal.open("a") as journal:
                journal.write("\n" + "".join(lines))  # clear of a line that a kill left torn
            self._noted.update(new)
