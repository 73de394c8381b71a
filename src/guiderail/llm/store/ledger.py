"""What an experiment has spent: the list price of every distinct answer that it has used."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from sqlite3 import Connection
from typing import Self

from guiderail.errors import GuiderailError
from guiderail.llm.store.index import Index
from guiderail.llm.store.writing import needed_in

FOLDER, ENDING = "spend", ".v1.txt"
DISCARDED = "discarded"  # in place of a price: the next answer under this key is another one
# A torn line lacks its semicolon.
ENTRY = re.compile(rf"([0-9a-f]{{64}}) (\d[\d.e+-]*|{DISCARDED});")
SCHEMA = """
    CREATE TABLE IF NOT EXISTS counted (key TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS progress (start INTEGER, last_read BLOB, usd REAL);
"""
OVERLAP = 100  # bytes that are read again, to see that the file is still the same one


class Ledger:
    """A file that jobs append to under a lock. An index holds its keys and its sum so far."""

    def __init__(self, store: Path, experiment: str) -> None:
        self.experiment = experiment
        self._path = store / FOLDER / f"{experiment}{ENDING}"
        index = store / "index" / FOLDER / f"{experiment}.v1.sqlite"
        self._index = Index(index, store / "locks" / FOLDER / experiment, SCHEMA)

    @classmethod
    def all_in(cls, store: Path) -> list[Self]:
        paths = sorted((store / FOLDER).glob(f"*{ENDING}"))
        return [cls(store, path.name.removesuffix(ENDING)) for path in paths]

    def add(self, prices: Mapping[str, float]) -> None:
        """Count answers, by key, unless they are counted already."""
        if paid := {key: usd for key, usd in prices.items() if usd}:
            self._append(
                lambda index: [f"{k} {usd!r}" for k, usd in paid.items() if not _counted(index, k)]
            )

    def discard(self, keys: Collection[str]) -> None:
        """What these answers cost stays in the sum, and their replacements will add to it."""
        self._append(lambda index: [f"{key} {DISCARDED}" for key in keys if _counted(index, key)])

    def add_unused(self, key: str, usd: float) -> None:
        """Count an answer that was paid for and is not kept."""
        if usd:
            self.discard([key])
            self._append(lambda _: [f"{key} {usd!r}", f"{key} {DISCARDED}"])

    def spent(self) -> float:
        return self._index.use(self._catch_up) if self._path.exists() else 0.0

    def require_room(self, budget_usd: float | None) -> None:
        """Also that the next answer can be counted."""
        with needed_in(self._path.parent):
            self._write("")
        if budget_usd is not None and (spent := self.spent()) >= budget_usd:
            raise GuiderailError(
                f"experiment '{self.experiment}' has spent ${spent:.4g} of its `budget_usd` of "
                f"${budget_usd:g}; every answer is kept, so raise it and run again to carry on"
            )

    def _append(self, entries: Callable[[Connection], list[str]]) -> None:
        def work(index: Connection) -> None:
            self._catch_up(index)
            if new := entries(index):
                self._write("".join(f"\n{entry};" for entry in new))
                self._catch_up(index)

        self._index.use(work)

    def _write(self, text: str) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.write(text.encode())

    def _catch_up(self, index: Connection) -> float:
        """Take in what was appended since the index last saw the file. Gives the sum."""
        start, last_read, usd = index.execute("SELECT * FROM progress").fetchone() or (0, b"", 0.0)
        rest = self._read_from(start)
        if rest == last_read:
            return float(usd)
        if not rest.startswith(last_read):  # it was cut, deleted or replaced
            index.execute("DELETE FROM counted")
            start, last_read, usd, rest = 0, b"", 0.0, self._read_from(0)
        for key, price in ENTRY.findall(rest[len(last_read) :].decode(errors="replace")):
            if price == DISCARDED:
                index.execute("DELETE FROM counted WHERE key = ?", (key,))
            elif index.execute("INSERT OR IGNORE INTO counted VALUES (?)", (key,)).rowcount:
                usd += float(price)
        last_read = rest[-OVERLAP:]
        progress = (start + len(rest) - len(last_read), last_read, usd)
        index.execute("DELETE FROM progress")
        index.execute("INSERT INTO progress VALUES (?, ?, ?)", progress)
        return float(usd)

    def _read_from(self, start: int) -> bytes:
        try:
            with self._path.open("rb") as file:
                file.seek(start)
                return file.read()
        except FileNotFoundError:
            return b""


def _counted(index: Connection, key: str) -> bool:
    return bool(index.execute("SELECT 1 FROM counted WHERE key = ?", (key,)).fetchone())
