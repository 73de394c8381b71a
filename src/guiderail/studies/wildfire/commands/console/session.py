"""One use of the console: a training run or a test, as a stage would fly it, with a person."""

import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from guiderail.io import write_table
from guiderail.studies.wildfire.commands.console.order_queue import OrderQueue, StoppedError
from guiderail.studies.wildfire.commands.console.server import serving
from guiderail.studies.wildfire.datasets import make_maps
from guiderail.studies.wildfire.guidance.intervention import Guide
from guiderail.studies.wildfire.learning import backends
from guiderail.studies.wildfire.learning.backend import Pilot
from guiderail.studies.wildfire.learning.flight import Episode, Range
from guiderail.studies.wildfire.learning.training import learn
from guiderail.studies.wildfire.settings import Dataset, Training

FAREWELL_SECONDS = 0.5  # for the page to fetch the outcome


@dataclass(frozen=True)
class _Place:
    seed: int
    checkpoints: Path
    events: Path


def fly(
    queue: OrderQueue,
    port: int,
    training: Training,
    dataset: Dataset,
    pilot: Pilot | None,
    camera: bool,
    to_replay: str,
) -> None:
    """With no pilot, it trains one. What it makes is saved beside the log."""
    (seed,) = training.seeds
    count = dataset.count if pilot else training.ppo.num_envs
    maps = make_maps(dataset)
    with (
        serving(queue, port) as address,
        backends.opened(
            training.scenario,
            maps,
            queue.phase,
            seed,
            count=count,
            camera=camera,
            operator=queue.hear,
        ) as backend,
    ):
        print(
            f"Open {address}\nIt starts paused. Orders can be typed here too; Ctrl-C ends it.",
            flush=True,
        )
        threading.Thread(target=_listen, args=(queue,), daemon=True).start()
        where, made = Range(backend, queue.guide, queue.watch, every_step=True), None
        with suppress(StoppedError, KeyboardInterrupt):
            if pilot:
                made = _test(where, pilot, count, queue.log)
            else:
                made = _train(where, training, queue.log)
        queue.close(f"Ended. The result is in {made}." if made else "Ended.")
        print(queue.outcome)
        if queue.log.stat().st_size:
            print(f"To replay the orders, {to_replay}")
        time.sleep(FAREWELL_SECONDS)


def replay(
    guide: Guide, training: Training, dataset: Dataset, pilot: Pilot, camera: bool
) -> pd.DataFrame:
    """The console's test, with no page."""
    (seed,) = training.seeds
    scenario, maps = training.scenario, make_maps(dataset)
    with backends.opened(
        scenario, maps, "test", seed, count=dataset.count, camera=camera
    ) as backend:
        return pd.DataFrame(Range(backend, guide, every_step=True).test(pilot, dataset.count))


def _listen(queue: OrderQueue) -> None:
    # Unbuffered, as Python cannot exit while a thread holds the lock of a buffer.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as terminal:
        for line in terminal:
            if line.strip() and (refusal := queue.hear(line.decode(errors="replace"))):
                print(refusal, flush=True)


def _train(where: Range, training: Training, log: Path) -> Path:
    with TemporaryDirectory() as folder:
        trained, _ = learn(
            _Place(training.seeds[0], Path(folder), Path(folder, "events")), training, where
        )
    trained.save(path := log.with_suffix(".safetensors"))
    return path


def _test(where: Range, pilot: Pilot, count: int, log: Path) -> Path | None:
    path = log.with_suffix(".csv")
    flight, episodes = where.start(), list[Episode]()
    with suppress(StoppedError, KeyboardInterrupt):
        while len(episodes) < count:
            flight, _, ended = where.step(flight, pilot)
            if ended:
                episodes += ended
                write_table(path, pd.DataFrame(episodes))
    return path if episodes else None
