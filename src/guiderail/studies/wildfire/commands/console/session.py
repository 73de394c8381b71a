"""One use of the console: a training run or a test, as a stage would fly it, with a person."""

import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pandas as pd

from guiderail.io import write_table
from guiderail.studies.wildfire.commands.console.order_queue import OrderQueue, StoppedError
from guiderail.studies.wildfire.commands.console.server import serving
from guiderail.studies.wildfire.commands.console.setup import Setup
from guiderail.studies.wildfire.datasets import make_maps
from guiderail.studies.wildfire.guidance.intervention import Crew, Guide
from guiderail.studies.wildfire.learning.flight import Flight, Pilot, opened
from guiderail.studies.wildfire.learning.training import learn
from guiderail.studies.wildfire.settings import Training

FAREWELL_SECONDS = 0.5  # for the page to fetch the outcome


def fly(queue: OrderQueue, port: int, setup: Setup, to_replay: str) -> None:
    """What it makes is saved beside the log."""
    training, dataset = setup.training, setup.dataset(queue.phase)
    pilot, camera = setup.pilot() if queue.phase == "test" else (None, training.network.camera)
    count = dataset.count if pilot else training.ppo.num_envs
    crew = Crew(queue.guide, has_person=True, watch=queue.watch)
    planes = training.scenario, make_maps(dataset), queue.phase, setup.seed, crew
    with (
        serving(queue, port) as address,
        opened(*planes, count=count, camera=camera, operator=queue.hear) as flight,
    ):
        print(
            f"Open {address}\nIt starts paused. Orders can be typed here too; Ctrl-C ends it.",
            flush=True,
        )
        threading.Thread(target=_listen, args=(queue,), daemon=True).start()
        made = None
        with suppress(StoppedError, KeyboardInterrupt):
            if pilot:
                made = _test(flight, pilot, count, queue.log)
            else:
                made = _train(flight, training, queue.log)
        queue.close(f"Ended. The result is in {made}." if made else "Ended.")
        print(queue.outcome)
        if queue.log.stat().st_size:
            print(f"To replay the orders, {to_replay}")
        time.sleep(FAREWELL_SECONDS)


def replay(guide: Guide, setup: Setup) -> pd.DataFrame:
    """The console's test, with no page."""
    dataset, (pilot, camera) = setup.dataset("test"), setup.pilot()
    planes, crew = (setup.training.scenario, make_maps(dataset)), Crew(guide, has_person=True)
    with opened(*planes, "test", setup.seed, crew, count=dataset.count, camera=camera) as flight:
        return pd.DataFrame(flight.test(pilot, dataset.count)).sort_values("episode")


def _listen(queue: OrderQueue) -> None:
    # Unbuffered, as Python cannot exit while a thread holds the lock of a buffer.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as terminal:
        for line in terminal:
            if line.strip() and (refusal := queue.hear(line.decode(errors="replace"))):
                print(refusal, flush=True)


def _train(flight: Flight, training: Training, log: Path) -> Path:
    with TemporaryDirectory() as name:
        folder = Path(name)
        run = SimpleNamespace(seed=training.seeds[0], checkpoints=folder, events=folder / "events")
        policy, _ = learn(run, training, flight)
    policy.save(path := log.with_suffix(".safetensors"))
    return path


def _test(flight: Flight, pilot: Pilot, count: int, log: Path) -> Path | None:
    path, episodes = log.with_suffix(".csv"), []
    with suppress(StoppedError, KeyboardInterrupt):
        for episode in flight.test(pilot, count, in_turn=True):
            episodes.append(episode)
            write_table(path, pd.DataFrame(episodes))
    return path if episodes else None
