"""What a Snakemake run prints: a line for each stage, with the time left. Its log has the rest."""

import logging
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import Any
from urllib.parse import quote

from guiderail.io.files import write_atomic
from guiderail.io.progress import listening
from guiderail.io.text import plain
from guiderail.pipeline.plan.nodes import Node

BRIEF = "GUIDERAIL_BRIEF"  # set for jobs that share the terminal, which then print only notices
ROUTINE = ("Select jobs to execute", "Execute ", "Job ", "Submitted job")
# Seconds, until some stage of that study and kind has finished.
GUESSES = {"train": 60, "evaluate": 15, "asks": 50}
USUAL_GUESS = 4
SHARE_SECONDS, SILENCE_SECONDS = 10, 60
LEAST_SHARE = (
    0.1  # of a job, to tell its pace from. Before that, most of its time went on starting.
)


def _share_file(folder: Path, node: Node) -> Path:
    return folder / "shares" / quote(node.id, safe="")


@contextmanager
def sharing_progress(folder: Path, node: Node) -> Iterator[None]:
    """In a job: tells the Snakemake that started it how far its training has come."""
    shares: dict[str, float] = {}
    seeds, written = len(node.seeds) or 1, time.monotonic()

    def note(what: str, share: float) -> None:
        nonlocal written
        if what.startswith("seed"):
            shares[what] = share
        if shares and time.monotonic() - written > SHARE_SECONDS:
            written = time.monotonic()
            with suppress(OSError):
                write_atomic(_share_file(folder, node), f"{sum(shares.values()) / seeds}")

    if os.environ.get(BRIEF):
        for handler in logging.getLogger().handlers:
            handler.addFilter(lambda entry: entry.levelno > logging.INFO or "notice" in vars(entry))
    with listening(note):
        yield


class Progress(logging.Filter):
    """It stands between Snakemake's log and the terminal."""

    def __init__(self, folder: Path, todo: dict[int, Node]) -> None:
        """`todo` goes by the id of Snakemake's job."""
        super().__init__()
        self._folder, self._todo, self._total = folder, todo, len(todo)
        self._started: dict[int, float] = {}
        self._took: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._guessed = self._busy = 0.0  # seconds, of the stages that have finished
        self._begun = self._printed = time.monotonic()
        self._ended, self._turn = threading.Event(), threading.Lock()
        threading.Thread(target=self._break_silences, daemon=True).start()

    def close(self) -> None:
        self._ended.set()

    def filter(self, record: Any) -> bool:
        event = getattr(getattr(record, "event", None), "value", None)
        with self._turn:
            if event == "job_info" and record.jobid in self._todo:
                self._started[record.jobid] = time.monotonic()
                self._print(record.rule_msg.removesuffix(" (has not run)"))
            elif event == "job_finished" and record.job_id in self._started:
                self._finish(record.job_id)
            elif event == "job_error":
                self._started.pop(record.jobid, None)
        routine = record.levelno == logging.INFO and str(record.msg).startswith(ROUTINE)
        return not routine and event not in ("job_info", "job_finished", "job_started", "progress")

    def _finish(self, job: int) -> None:
        node, seconds = self._todo.pop(job), time.monotonic() - self._started.pop(job)
        self._took[_group(node)].append(seconds)
        self._guessed += _guess(node)
        self._busy += seconds

    def _break_silences(self) -> None:
        while not self._ended.wait(SILENCE_SECONDS / 4):
            with self._turn:
                if self._started and time.monotonic() - self._printed >= SILENCE_SECONDS:
                    self._print(
                        f"still at {', '.join(self._todo[job].id for job in self._started)}"[:200]
                    )

    def _print(self, what: str) -> None:
        done, self._printed = self._total - len(self._todo), time.monotonic()
        can_tell = self._busy or what.startswith("still")
        left = f", {_about(self.seconds_left())} left" if can_tell else ""
        print(plain(f"[{done}/{self._total} done{left}] {what}"), file=sys.stderr, flush=True)

    def seconds_left(self) -> float:
        now = time.monotonic()
        pace = (self._busy + GUESSES["train"]) / (self._guessed + GUESSES["train"])
        left, spent = {}, {job: now - started for job, started in self._started.items()}
        means = {group: fmean(seconds) for group, seconds in self._took.items()}
        for job, node in self._todo.items():
            expected = means.get(_group(node)) or pace * _guess(node)
            if job in spent and (share := self._share(node)) >= LEAST_SHARE:
                expected = spent[job] / share
            left[job] = max(expected - spent.get(job, 0), spent.get(job, 0) / 10)
        at_once = max(1, (self._busy + sum(spent.values())) / (now - self._begun))
        return max(sum(left.values()) / at_once, *left.values(), 0)

    def _share(self, node: Node) -> float:
        try:
            return float(_share_file(self._folder, node).read_text("utf-8"))
        except OSError:
            return 0


def _group(node: Node) -> tuple[str, str]:
    return node.study, "asks" if node.model and node.kind == "guidance" else node.kind


def _guess(node: Node) -> float:
    return GUESSES.get(_group(node)[1], USUAL_GUESS)


def _about(seconds: float) -> str:
    if seconds < 60:
        return "under 1 min"
    return f"about {seconds / 60:.0f} min" if seconds < 5400 else f"about {seconds / 3600:.1f} h"
