"""Where the flight and the page meet. The flight's thread does all the work; others leave notes."""

import signal
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal

import numpy as np

from guiderail.envs.wildfire.measures import NO_TARGET, Frame
from guiderail.errors import GuiderailError
from guiderail.io.text import plain
from guiderail.studies.wildfire.commands.console.reader import GLANCE, Reader
from guiderail.studies.wildfire.guidance.autopilot import Queues
from guiderail.studies.wildfire.guidance.intervention import frame_of
from guiderail.studies.wildfire.guidance.orders.log import UNREAD, Order, logged
from guiderail.studies.wildfire.guidance.orders.mediator import (
    MAX_LETTERS,
    Helper,
    Understood,
    mediate,
)
from guiderail.studies.wildfire.guidance.orders.task_lines import in_words
from guiderail.studies.wildfire.guidance.person import as_advice, scene_of
from guiderail.studies.wildfire.guidance.reports import Advice
from guiderail.studies.wildfire.learning.backend import View
from guiderail.studies.wildfire.settings import Phase

MAX_WAITING = 20  # orders
SHOWN_ORDERS = 100
USUAL_SPEED, FULL_SPEED = 30, 0  # steps a second
YES, NO = ("y", "yes", "yes please", "do it", "confirm"), ("n", "no", "no thanks")
UNDO = ("cancel", "cancel that", "cancel it", "undo", "never mind", "scratch that", "belay that")


class StoppedError(Exception):
    """The person ended the flight."""


@dataclass(frozen=True)
class Moment:
    episode: int
    frame: Frame


@dataclass
class Heard:
    """One order, and what has become of it."""

    id: int
    text: str
    state: Literal["waiting", "asking", "read"] = "waiting"
    reading: str = "Waiting to be read."
    episode: int | None = None
    step: int | None = None
    proposal: str = ""  # the order that a yes would give
    planes: set[int] = field(default_factory=set)  # those that are still on its tasks
    withdrawn: threading.Event = field(default_factory=threading.Event)

    @property
    def is_open(self) -> bool:
        """It can be cancelled."""
        return self.state != "read" or bool(self.planes)


class OrderQueue:
    def __init__(self, phase: Phase, log: Path, helper: Helper | None, about: str) -> None:
        self.phase, self.log, self.about, self._reader = phase, log, about, Reader(helper)
        self.paused, self.speed = True, USUAL_SPEED
        self.stopping = threading.Event()
        self.moment: Moment | None = None
        self.outcome = ""  # once the flight has ended
        self.heard: deque[Heard] = deque(maxlen=SHOWN_ORDERS)
        self.waiting: deque[Heard] = deque()
        self._ids, self._turn = count(1), threading.RLock()
        self._given: dict[int, list[Understood]] = {}
        self._stepped = self._looked = 0.0

    # The next three are for any thread. Each gives the reason, if it is refused.

    def hear(self, text: str) -> str | None:
        said = text.strip().rstrip(".!").lower()
        with self._turn:
            last = self.heard[-1] if self.heard else None
            if last and last.state == "asking" and said in (*YES, *NO):
                return self.confirm(last.id) if said in YES else self.cancel(last.id)
            if said in UNDO and (undone := [order for order in self.heard if order.is_open]):
                return self.cancel(undone[-1].id)
            if self.outcome:
                return "The flight has ended."
            if not text.strip() or len(text) > MAX_LETTERS:
                return f"An order has from 1 to {MAX_LETTERS} letters, and this has {len(text):,}."
            if len(self.waiting) >= MAX_WAITING:
                return f"{MAX_WAITING} orders are waiting already."
            self.heard.append(order := Heard(next(self._ids), text.strip()))
            self.waiting.append(order)
        return None

    def confirm(self, id: int) -> str | None:
        """The tasks that were shown become an order of their own, which a replay reads alike."""
        with self._turn:
            order = next((o for o in self.heard if o.id == id and o.state == "asking"), None)
            if not order:
                return "That order is no longer waiting for an answer."
            if not (refusal := self.hear(order.proposal)):
                order.state, order.reading = "read", "You confirmed it."
            return refusal

    def cancel(self, id: int) -> str | None:
        with self._turn:
            if not (order := next((o for o in self.heard if o.id == id and o.is_open), None)):
                return "That order has nothing left to cancel."
            if order.state == "read":
                return self.hear(in_words({}, sorted(order.planes)))
            order.withdrawn.set()
            if order.state == "asking":
                order.state, order.reading = "read", "You declined it, and nothing moved."
        return None

    def snapshot(self) -> list[Heard]:
        with self._turn:
            return list(self.heard)

    def close(self, outcome: str) -> None:
        """Orders that were never read are logged as such."""
        with self._turn:
            self.outcome = outcome
            while self.waiting:
                self._unread(self.waiting.popleft(), "The flight ended before it was read.")

    def watch(self, view: View, queues: Queues) -> None:
        """Holds the flight before a step, for as long as pause and speed ask."""
        if self.moment is None:
            # Training holds SIGTERM back until an iteration ends, which a paused one never does.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        env = 0 if self.phase == "train" else int(view.over.argmin())
        if view.over[env]:
            return
        while True:
            if self.stopping.is_set():
                raise StoppedError
            if self.waiting:
                self._show(view, queues, env)
                self._obey(self.waiting[0], view, env)
                continue
            now = time.monotonic()
            if self.paused or now - self._looked >= GLANCE:
                self._show(view, queues, env)
                self._looked = now
            speed = self.speed  # read once: the page may change it at any time
            left = self._stepped + 1 / speed - now if speed != FULL_SPEED else 0.0
            if not self.paused and left <= 0:
                self._stepped = now
                return
            self.stopping.wait(GLANCE if self.paused else min(left, GLANCE))

    def guide(self, view: View, free: np.ndarray) -> dict[int, Advice]:
        given, self._given = self._given, {}
        return {env: as_advice(orders) for env, orders in given.items()}

    def _show(self, view: View, queues: Queues, env: int) -> None:
        frame, given = frame_of(view, queues, env), as_advice(self._given.get(env, []))
        frame.target[list(given.released)] = NO_TARGET
        for plane, region in given.tasks.items():
            frame.target[plane] = region  # so that an order shows while the flight is paused
        with self._turn:
            for order in self.heard:
                order.planes &= set(np.flatnonzero(frame.target != NO_TARGET).tolist())
        self.moment = Moment(int(view.episode[env]), frame)

    def _obey(self, order: Heard, view: View, env: int) -> None:
        order.episode, order.step = int(view.episode[env]), int(view.clock[env])
        order.reading, scene = "Being read.", scene_of(view, env)
        understood, failure = None, ""
        try:
            understood = self._reader.read(order.text, scene, order.withdrawn, self.stopping)
        except GuiderailError as error:  # a model that fails must not end the flight
            failure = f"It failed: {error}."
        with self._turn:
            if self.stopping.is_set():
                return
            self.waiting.popleft()
            if order.withdrawn.is_set():
                self._unread(order, "You cancelled it before it was read.")
            elif understood is None:
                alone = mediate(order.text, scene, None)
                self._unread(order, failure, alone.proposal or alone)
            else:
                self._given.setdefault(env, []).append(understood)
                self._settle(order, understood)

    def _settle(self, order: Heard, understood: Understood) -> None:
        for earlier in self.heard:
            earlier.planes -= {*understood.tasks, *understood.released}
        order.planes = set(understood.tasks)
        done = f"Read by the {understood.by}: {in_words(understood.tasks, understood.released)}"
        reading = " ".join(filter(None, [done * understood.acts, understood.note]))
        line = logged(order.text, understood, self.phase, order.episode or 0, order.step or 0)
        self._record(order, line, reading, understood.proposal)

    def _unread(self, order: Heard, why: str, guess: Understood | None = None) -> None:
        if order.step is None and self.moment:
            order.episode, order.step = self.moment.episode, int(self.moment.frame.clock)
        when = {"phase": self.phase, "episode": order.episode, "step": order.step or 0}
        line = Order.model_validate(when | {"text": order.text, "by": UNREAD})
        self._record(order, line, why, guess)

    def _record(self, order: Heard, line: Order, reading: str, guess: Understood | None) -> None:
        with self.log.open("a", encoding="utf-8") as log:
            log.write(line.model_dump_json() + "\n")
        order.proposal = in_words(guess.tasks, guess.released) if guess else ""
        order.reading = reading + f" Did you mean: {order.proposal}" * bool(order.proposal)
        order.state = "asking" if order.proposal else "read"
        said = f"episode {line.episode}, step {line.step}: {order.text!r}. {order.reading}"
        print(plain(said + " (yes or no)" * bool(order.proposal)), flush=True)
