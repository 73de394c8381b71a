"""What an experiment has spent: the list price of every distinct answer that it has used."""

import re
import threading
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from guiderail.errors import GuiderailError

ENTRY = re.compile(rb"([0-9a-f]{64}) (\d[\d.e+-]*);")  # a torn line lacks its semicolon


class Ledger:
    """A file that jobs append to under a lock, each reading on from where it last stopped."""

    def __init__(self, store: Path, experiment: str) -> None:
        self.experiment = experiment
        self._path = store / "spend" / f"{experiment}.v1.txt"
        self._between_jobs = FileLock(store / "locks" / "spend" / experiment)
        self._between_threads = threading.Lock()
        self._counted: set[str] = set()
        self._spent = 0.0
        self._read = 0

    def add(self, prices: Mapping[str, float]) -> float:
        """Count answers, by key, unless they are counted already. Gives the total."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._between_threads, self._between_jobs, self._path.open("a+b") as file:
            file.seek(self._read)
            for key, usd in ENTRY.findall(file.read()):
                self._count(key.decode(), float(usd))
            for key, usd in prices.items():
                if usd and self._count(key, usd):
                    file.write(f"\n{key} {usd!r};".encode())
            self._read = file.tell()
            return self._spent

    def _count(self, key: str, usd: float) -> bool:
        new = key not in self._counted
        self._counted.add(key)
        self._spent += usd * new
        return new

    def spent(self) -> float:
        return self.add({}) if self._path.exists() else 0.0

    def require_room(self, budget_usd: float | None) -> None:
        if budget_usd is not None and (spent := self.spent()) >= budget_usd:
            raise GuiderailError(
                f"experiment '{self.experiment}' has spent ${spent:.4g} of its `budget_usd` of "
                f"${budget_usd:g}; every answer is kept, so raise it and run again to carry on"
            )
