"""The host loop. It alone does checkpoints, resume, progress and TensorBoard scalars."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import TypeVar

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from guiderail.errors import GuiderailError, Terminated
from guiderail.io.files import empty_folder
from guiderail.io.progress import NOTICE, report_progress
from guiderail.rl import checkpoint
from guiderail.rl.checkpoint import Checkpoint, Scalars
from guiderail.rl.interfaces import RunContext

__all__ = ["RunContext", "Scalars", "train"]

State = TypeVar("State")

PROGRESS_SECONDS = 10.0
MIN_SAVE_SECONDS = 0.5
MAX_DIAGNOSTICS = 1000  # rows of a run; each checkpoint holds them all
SAVE_SHARE = 0.02  # of the time that checkpoints may take

log = logging.getLogger(__name__)


def train(
    run: RunContext,
    state: State,
    iterate: Callable[[State, int], tuple[State, Sequence[Scalars]]],
    iterations: int,
) -> tuple[State, list[Scalars]]:
    """Run a learner's iterations, from its last checkpoint on. Gives the last state, and all rows.

    Args:
        run: The run.
        state: At the start. It is a tree of arrays, with all that the next iteration depends on.
        iterate: Takes the state and the iteration's number. Gives the next state, and rows of
            scalars, each with its `step`. Rows from `ppo.logged` go only to the logs.
        iterations: How many.
    """
    unknown = checkpoint.not_numbers(state)  # a study may use NaN for what it cannot measure
    first, state, history = checkpoint.load(run.checkpoints, state) or Checkpoint(0, state, [])
    if first:
        log.info(
            "seed %d: resuming at iteration %d of %d", run.seed, first, iterations, extra=NOTICE
        )
    started = shown = time.monotonic()
    save_at = started  # the first save measures what one costs
    every = -(-iterations // MAX_DIAGNOSTICS)
    # Events are written afresh: a killed run may have logged steps past its checkpoint.
    writer = EventFileWriter(str(empty_folder(run.events)))
    with closing(writer) as events, _held_sigterm() as stop:
        latest = _record(events, history)
        for done in range(first + 1, iterations + 1):
            state, rows = iterate(state, done - 1)
            rows = [row for row in rows if done % every == 0 or not _is_diagnostic(row)]
            history.extend(rows)
            latest |= _record(events, rows)
            report_progress(f"seed {run.seed}", done / iterations)
            now, reached = time.monotonic(), f"iteration {done} of {iterations}"
            due = stop or now >= save_at
            if (due or done == iterations) and checkpoint.not_numbers(state) - unknown:
                raise GuiderailError(
                    f"seed {run.seed} diverged by {reached}, and holds NaN. Its "
                    "study gets no verdict without this run; lower the learning rate"
                )
            if due:
                checkpoint.save(run.checkpoints, Checkpoint(done, state, history))
                save_at = now + max(MIN_SAVE_SECONDS, (time.monotonic() - now) / SAVE_SHARE)
            if stop:
                log.info("seed %d: told to stop; saved %s", run.seed, reached, extra=NOTICE)
                raise Terminated
            if done == first + 1:
                started = now  # the first iteration compiles, and says nothing of the pace
            if done == iterations or (now > started and now - shown >= PROGRESS_SECONDS):
                left = (now - started) / max(done - first - 1, 1) * (iterations - done)
                _show(run.seed, done / iterations, left, latest)
                shown = now
    return state, [row for row in history if not _is_diagnostic(row)]


def _is_diagnostic(row: Scalars) -> bool:
    return any(name.startswith("train/") for name in row)


def _record(events: EventFileWriter, rows: Sequence[Scalars]) -> dict[str, float]:
    """Gives the latest value of each scalar."""
    for row in rows:
        event = Event(wall_time=time.time(), step=int(row["step"]))
        for name in sorted(row.keys() - {"step"}):
            event.summary.value.add(tag=name, simple_value=row[name])
        events.add_event(event)
    return {name: value for row in rows for name, value in row.items()}


def _show(seed: int, share: float, seconds_left: float, row: Mapping[str, float]) -> None:
    scalars = ", ".join(f"{name.removeprefix('train/')} {value:.6g}" for name, value in row.items())
    log.info("seed %d: %.0f%%, %.0f s left (%s)", seed, 100 * share, seconds_left, scalars)


@contextmanager
def _held_sigterm() -> Iterator[list[int]]:
    """Slurm sends SIGTERM before it kills. Finish the current iteration and save it."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield received
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, before)
