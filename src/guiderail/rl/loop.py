"""The host loop. It alone does checkpoints, resume, progress and TensorBoard scalars."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol, TypeVar

from tensorboard.summary import Writer

from guiderail.errors import GuiderailError, Terminated
from guiderail.files import empty_folder
from guiderail.rl import checkpoint
from guiderail.rl.checkpoint import Checkpoint, Scalars

State = TypeVar("State")

PROGRESS_SECONDS = 10.0
MIN_SAVE_SECONDS = 0.5
SAVE_SHARE = 0.02  # of the time that checkpoints may take

log = logging.getLogger(__name__)


class Place(Protocol):
    """Where one run keeps its things. `guiderail.study.Run` is one."""

    @property
    def seed(self) -> int: ...
    @property
    def checkpoints(self) -> Path: ...
    @property
    def events(self) -> Path: ...


def train(
    place: Place,
    state: State,
    chunk: Callable[[State, int], tuple[State, Sequence[Scalars]]],
    chunks: int,
) -> tuple[State, list[Scalars]]:
    """Call `chunk(state, index)` for each index, carrying on from the last checkpoint.

    `state` is a tree of arrays, and holds all that the next chunk depends on. A chunk returns
    rows of scalars, each with its `step`. The result is the last state and all rows.
    """
    unknown = checkpoint.not_numbers(state)  # a study may use NaN for what it cannot measure
    at = checkpoint.load(place.checkpoints, state) or Checkpoint(0, state, [])
    first, state, history = at
    if first:
        log.info("seed %d: resuming at chunk %d of %d", place.seed, first, chunks)
    started = shown = time.monotonic()
    save_at = started  # the first save measures what one costs
    # Events are written afresh: a killed run may have logged steps past its checkpoint.
    with closing(Writer(str(empty_folder(place.events)))) as events, _held_sigterm() as stop:
        _record(events, history)
        for done in range(first + 1, chunks + 1):
            state, rows = chunk(state, done - 1)
            history.extend(rows)
            _record(events, rows)
            now = time.monotonic()
            due = stop or now >= save_at
            if (due or done == chunks) and checkpoint.not_numbers(state) - unknown:
                raise GuiderailError(
                    f"seed {place.seed} diverged by chunk {done} of {chunks}, and holds NaN. Its "
                    "study gets no verdict without this run; lower the learning rate"
                )
            if due:
                checkpoint.save(place.checkpoints, Checkpoint(done, state, history))
                save_at = now + max(MIN_SAVE_SECONDS, (time.monotonic() - now) / SAVE_SHARE)
            if stop:
                log.info("seed %d: told to stop; saved chunk %d of %d", place.seed, done, chunks)
                raise Terminated
            if done == first + 1:
                started = now  # the first chunk compiles, and says nothing of the pace
            if done == chunks or (now > started and now - shown >= PROGRESS_SECONDS):
                left = (now - started) / max(done - first - 1, 1) * (chunks - done)
                _show(place.seed, done / chunks, left, history[-1] if history else {})
                shown = now
    return state, history


def _record(events: Writer, rows: Sequence[Scalars]) -> None:
    for row in rows:
        for name, value in row.items():
            if name != "step":
                events.add_scalar(name, value, int(row["step"]))


def _show(seed: int, share: float, seconds_left: float, row: Mapping[str, float]) -> None:
    scalars = ", ".join(f"{name} {value:.6g}" for name, value in row.items())
    log.info("seed %d: %.0f%%, %.0f s left (%s)", seed, 100 * share, seconds_left, scalars)


@contextmanager
def _held_sigterm() -> Iterator[list[int]]:
    """Slurm sends SIGTERM before it kills. Finish the chunk in hand and save it."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield received
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, before)
