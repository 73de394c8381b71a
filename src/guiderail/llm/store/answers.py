"""Every answer ever paid for: a file each, shared by all jobs and experiments of a project."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from guiderail.errors import Terminated
from guiderail.io.files import write_atomic
from guiderail.llm.hosted.calls import POLL_SECONDS
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.store.writing import needed_in, require_writable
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

    def put_all(self, answers: Sequence[tuple[Request, Reply]]) -> None:
        """An interruption takes effect once all are stored."""
        stored = 0
        try:
            for answer in answers:
                self.put(*answer)
                stored += 1
        except (KeyboardInterrupt, SystemExit, Terminated):
            self.put_all(answers[stored:])
            raise

    def require_room_for(self, requests: Iterable[Request]) -> None:
        """Before anything is paid for. In a shared store, any one folder may be another user's."""
        for folder in sorted({self.path(request.key).parent for request in requests}):
            require_writable(folder if folder.exists() else folder.parent)

    @contextmanager
    def claim(self, request: Request, pause: Callable[[float], None]) -> Iterator[None]:
        """Held while a question is out, so that two jobs never both pay for it."""
        folder = self.folder / "locks" / "answers"
        lock = FileLock(folder / request.key[:3])
        while not lock.is_locked:
            try:
                with needed_in(folder):
                    lock.acquire(timeout=POLL_SECONDS)
            except Timeout:
                pause(0)
        try:
            yield
        finally:
            lock.release()

    def refill(self, transcripts: Iterable[Path]) -> None:
        for path in transcripts:
            for record in read_transcript(path):
                if self.get(record.request) is None:
                    with needed_in(self.folder / "answers"):
                        self.put(record.request, record.reply)

    def note_unusable(self, experiment: str, record: Record) -> None:
        """For asking again. A stage that is stopped leaves no transcript."""
        path = self.folder / "unusable" / experiment / f"{record.request.key}.json"
        if not path.exists():
            write_atomic(path, record.to_line())

    def unusable(self, experiment: str = "*") -> Iterator[Record]:
        for path in sorted(self.folder.glob(f"unusable/{experiment}/*.json")):
            yield from read_transcript(path)

    def forget_unusable(self, keys: Collection[str]) -> None:
        for path in self.folder.glob("unusable/*/*.json"):
            if path.stem in keys:
                path.unlink(missing_ok=True)
