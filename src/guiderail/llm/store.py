"""Every answer ever paid for: a file each, shared by all jobs and experiments of a project."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from guiderail.files import write_atomic
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.transcript import read_transcript

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Store:
    folder: Path

    def path(self, key: str) -> Path:
        return self.folder / "answers" / key[:2] / f"{key}.json"

    def get(self, request: Request) -> Reply | None:
        key = request.key
        path = self.path(key)
        try:
            record = Record.from_line(path.read_bytes())
        except FileNotFoundError:
            return None
        if record and record.request.key == key:
            return record.reply
        log.warning("%s is damaged, so %s counts as unanswered", path, request.excerpt)
        return None

    def put(self, request: Request, reply: Reply) -> None:
        write_atomic(self.path(request.key), Record(request=request, reply=reply).to_line())

    def claim(self, request: Request) -> FileLock:
        """Held while a question is out, so that two jobs never both pay for it."""
        return FileLock(self.folder / "locks" / "answers" / request.key[:3])

    def refill(self, transcripts: Iterable[Path]) -> None:
        for path in transcripts:
            for record in read_transcript(path):
                if self.get(record.request) is None:
                    self.put(record.request, record.reply)
