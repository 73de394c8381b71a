"""An SQLite file that spares each job from reading long files again. It is safe to delete."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from guiderail.llm.store.writing import if_writable

T = TypeVar("T")


class Index:
    """If the file is damaged or cannot be written, this job builds an index in its memory."""

    def __init__(self, path: Path, lock: Path, schema: str) -> None:
        self._path, self._schema = path, schema
        self._between_jobs, self._between_threads = FileLock(lock), threading.Lock()
        self._in_memory: sqlite3.Connection | None = None

    def use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """`work` has the index to itself, in one transaction. It may find the index empty."""
        with self._between_threads, ExitStack() as held:
            with if_writable():
                held.enter_context(self._between_jobs)
                self._path.parent.mkdir(parents=True, exist_ok=True)
            if self._in_memory is None:
                try:
                    # Opened and closed under the lock, which is when NFS shows other hosts' writes.
                    with closing(self._connect(self._path)) as database, database:
                        return work(database)
                except sqlite3.DatabaseError:
                    with suppress(OSError):
                        self._path.unlink()
                    self._in_memory = self._connect(":memory:")
            with self._in_memory:
                return work(self._in_memory)

    def _connect(self, path: Path | str) -> sqlite3.Connection:
        database = sqlite3.connect(path, check_same_thread=False)
        database.executescript(f"PRAGMA synchronous = OFF; {self._schema}")
        return database
