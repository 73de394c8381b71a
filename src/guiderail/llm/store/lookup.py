"""Finds answers that the store lacks: in transcripts, or under a question's earlier form."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from guiderail.llm.config import Asking, ModelConfig
from guiderail.llm.record import ASKING_VERSION, Record, Request
from guiderail.llm.store.answers import Store
from guiderail.llm.store.index import Index
from guiderail.llm.transcript import keyed_lines, transcripts_under

SCHEMA = """
    CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, path TEXT UNIQUE, stamp TEXT);
    CREATE TABLE IF NOT EXISTS lines (key INTEGER, file INTEGER, start INTEGER);
    CREATE INDEX IF NOT EXISTS by_key ON lines (key);
    CREATE INDEX IF NOT EXISTS by_file ON lines (file);
"""
PLACES = "SELECT path, start FROM lines JOIN files ON file = id WHERE key = ? ORDER BY path"

log = logging.getLogger(__name__)


class Transcripts:
    """An index says where each key is. A transcript is read once, when it is new or changed."""

    def __init__(self, store: Path, results: Path) -> None:
        self._results = results
        index = store / "index" / "transcripts.v1.sqlite"
        self._index = Index(index, store / "locks" / "transcripts", SCHEMA)
        self._surveyed: list[Path] | None = None

    def take_in(self, folder: Path) -> None:
        """For the job that wrote these transcripts, so that no other pays for indexing them."""
        if paths := transcripts_under(folder):
            self._index.use(lambda index: self._update(index, paths))

    def find(self, keys: Collection[str]) -> Iterator[Record]:
        """The first whole record of each key that has one."""
        places = self._places(keys)
        for key in places:
            records = (_record_at(self._results / path, start) for path, start in places[key])
            if found := next((r for r in records if r and r.request.key == key), None):
                yield found

    def _places(self, keys: Collection[str]) -> dict[str, list[tuple[str, int]]]:
        first = self._surveyed is None
        paths = self._surveyed = transcripts_under(self._results) if first else self._surveyed

        def work(index: Connection) -> dict[str, list[tuple[str, int]]]:
            assert paths
            if first or not index.execute("SELECT 1 FROM files").fetchone():
                for gone in self._update(index, paths):
                    _forget(index, gone)
            return {key: index.execute(PLACES, (_short(key),)).fetchall() for key in keys}

        return self._index.use(work) if paths else {}

    def _update(self, index: Connection, paths: Iterable[Path]) -> list[str]:
        """Gives the other files that the index has."""
        stamps = dict(index.execute("SELECT path, stamp FROM files"))
        for path in paths:
            with suppress(FileNotFoundError):  # its stage may be putting a new one in its place
                name, stat = path.relative_to(self._results).as_posix(), path.stat()
                if stamps.pop(name, None) != (stamp := f"{stat.st_size} {stat.st_mtime_ns}"):
                    lines = [(_short(key), start) for key, start, _ in keyed_lines(path)]
                    _forget(index, name)
                    added = index.execute("INSERT INTO files VALUES (NULL, ?, ?)", (name, stamp))
                    rows = ((key, added.lastrowid, start) for key, start in sorted(lines))
                    index.executemany("INSERT INTO lines VALUES (?, ?, ?)", rows)
        return list(stamps)


def _short(key: str) -> int:
    return int(key[:15], 16)


def _forget(index: Connection, name: str) -> None:
    index.execute("DELETE FROM lines WHERE file = (SELECT id FROM files WHERE path = ?)", (name,))
    index.execute("DELETE FROM files WHERE path = ?", (name,))


def _record_at(path: Path, start: int) -> Record | None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(start)
        if record := Record.from_line(file.readline()):
            return record
        log.warning("%s has a damaged line; the other answers stay usable", path)
    return None


def as_answered(
    requests: Sequence[Request],
    model: ModelConfig,
    asking: Asking,
    store: Store,
    transcripts: Transcripts | None,
) -> list[Request]:
    """Each request or, where only that has an answer, its form before a correction.

    So nothing is paid for twice. An embedded model costs nothing, and is asked again if it may be.
    """
    earlier = {
        request.key: request.model_copy(update={"version": ASKING_VERSION})
        for request in requests
        if request.version != ASKING_VERSION and (asking.offline or not model.embedded)
    }
    if not earlier:
        return list(requests)
    both = [*(request for request in requests if request.key in earlier), *earlier.values()]
    held = {request.key for request in both if store.get(request)}
    if transcripts and (others := {request.key for request in both} - held):
        held |= {record.request.key for record in transcripts.find(others)}
    kept = {key: old for key, old in earlier.items() if key not in held and old.key in held}
    return [kept.get(request.key, request) for request in requests]
