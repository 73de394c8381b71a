"""Where the flight and the page meet. The flight's thread does all the work; others leave notes."""

import queue
import signal
import threading
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from guiderail.envs.wildfire.frame import Frame
from guiderail.io import plain
from guiderail.studies.wildfire.evaluation.film import frame_of
from guiderail.studies.wildfire.guidance.intervention import Ground
from guiderail.studies.wildfire.guidance.orders.log import logged
from guiderail.studies.wildfire.guidance.orders.mediator import (
    MAX_LETTERS,
    Helper,
    Understood,
    mediate,
)
from guiderail.studies.wildfire.guidance.person import as_advice, scene_of
from guiderail.studies.wildfire.guidance.reports import Advice
from guiderail.studies.wildfire.learning.backend import Backend, View
from guiderail.studies.wildfire.learning.flight import Flight
from guiderail.studies.wildfire.settings import Phase
from guiderail.study import GuiderailError

MAX_WAITING = 20  # orders
SHOWN_ORDERS = 100
USUAL_SPEED, FULL_SPEED = 30, 0  # steps a second
GLANCE = 0.05  # seconds between looks at the env, and at what the page has said


class StoppedError(Exception):
    """The person ended the flight."""


@dataclass(frozen=True)
class Moment:
    episode: int
    frame: Frame


class OrderQueue:
    def __init__(self, phase: Phase, log: Path, helper: Helper | None, about: str) -> None:
        self.phase, self.log, self.about, self._helper = phase, log, about, helper
        self.paused, self.speed = True, USUAL_SPEED
        self.stopping = threading.Event()
        self.moment: Moment | None = None
        self.outcome = ""  # once the flight has ended
        self.heard: deque[dict[str, Any]] = deque(maxlen=SHOWN_ORDERS)
        self.waiting: queue.Queue[str] = queue.Queue(MAX_WAITING)
        self._count = 0
        self._given: dict[int, list[Understood]] = {}
        self._stepped = self._looked = 0.0

    def hear(self, text: str) -> str | None:
        """From any thread. It gives the reason, if the order is refused."""
        if self.outcome:
            return "The flight has ended."
        if not text.strip() or len(text) > MAX_LETTERS:
            return f"An order has from 1 to {MAX_LETTERS} letters."
        try:
            self.waiting.put_nowait(text.strip())
        except queue.Full:
            return f"{MAX_WAITING} orders are waiting already."
        return None

    def watch(self, backend: Backend, flight: Flight) -> None:
        """Holds the flight before a step, for as long as pause and speed ask."""
        if self.moment is None:
            # Training holds SIGTERM back until an iteration ends, which a paused one never does.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        view = flight.view
        env = 0 if self.phase == "train" else int(view.over.argmin())
        if view.over[env]:
            return
        while True:
            if self.stopping.is_set():
                raise StoppedError
            while not self.waiting.empty():
                self._obey(self.waiting.queue[0], view, env, backend.ground(flight.state, env))
                self.waiting.get()
            now = time.monotonic()
            if self.paused or now - self._looked >= GLANCE:
                self._show(backend, flight, env)
                self._looked = now
            speed = self.speed  # read once: the page may change it at any time
            left = self._stepped + 1 / speed - now if speed != FULL_SPEED else 0.0
            if not self.paused and left <= 0:
                self._stepped = now
                return
            self.stopping.wait(GLANCE if self.paused else min(left, GLANCE))

    def guide(self, view: View, free: np.ndarray, ground: Ground) -> dict[int, Advice]:
        given, self._given = self._given, {}
        return {env: as_advice(orders) for env, orders in given.items()}

    def _show(self, backend: Backend, flight: Flight, env: int) -> None:
        frame = frame_of(backend, flight, env)
        for plane, region in as_advice(self._given.get(env, [])).tasks.items():
            frame.target[plane] = region  # so that an order shows while the flight is paused
        self.moment = Moment(int(flight.view.episode[env]), frame)

    def _obey(self, text: str, view: View, env: int, ground: np.ndarray | None) -> None:
        when = {"episode": int(view.episode[env]), "step": int(view.clock[env])}
        self._count += 1
        try:
            understood = mediate(text, scene_of(view, env, ground), self._helper)
        except GuiderailError as error:  # a model that fails must not end the flight
            self.heard.append(
                when | {"id": self._count, "text": text, "reading": f"Failed: {error}"}
            )
            return
        order = logged(text, understood, self.phase, **when)
        with self.log.open("a", encoding="utf-8") as log:
            log.write(order.model_dump_json() + "\n")
        self._given.setdefault(env, []).append(understood)
        dropped = " It named a plane or a place that is not there." * bool(understood.dropped)
        reading = f"By the {understood.by}: {'; '.join(order.tasks) or 'no task'}.{dropped}"
        self.heard.append(when | {"id": self._count, "text": text, "reading": reading})
        print(plain(f"episode {order.episode}, step {order.step}: {text!r}. {reading}"), flush=True)
