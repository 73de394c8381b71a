"""Where the flight and the page meet. A command acts at once, and other text is proposed first."""

import signal
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from guiderail.envs.wildfire.measures import NO_TARGET, Frame
from guiderail.errors import GuiderailError
from guiderail.io.text import plain
from guiderail.studies.wildfire.guidance.autopilot import Queues
from guiderail.studies.wildfire.guidance.intervention import frame_of
from guiderail.studies.wildfire.guidance.orders.grammar import read_order
from guiderail.studies.wildfire.guidance.orders.log import logged
from guiderail.studies.wildfire.guidance.orders.mediator import (
    MAX_LETTERS,
    Helper,
    Understood,
    mediate,
)
from guiderail.studies.wildfire.guidance.orders.task_lines import in_words
from guiderail.studies.wildfire.guidance.person import as_advice, scene_of
from guiderail.studies.wildfire.guidance.reports import Advice, Scene
from guiderail.studies.wildfire.learning.backend import View
from guiderail.studies.wildfire.settings import Phase

MAX_WAITING = 20  # orders
GLANCE = 0.05  # seconds
USUAL_SPEED, FULL_SPEED = 30, 0  # steps a second
YES, NO = ("y", "yes"), ("n", "no")
UNDO = ("cancel", "cancel that", "cancel it", "undo", "never mind", "scratch that", "belay that")

State = Literal["reading", "proposed", "due", "flying", "done"]


class StoppedError(Exception):
    """The person ended the flight."""


class Moment(NamedTuple):
    episode: int
    frame: Frame
    scene: Scene


@dataclass
class Heard:
    """One message, and what has become of it."""

    id: int
    text: str
    state: State = "reading"
    story: list[str] = field(default_factory=list)
    understood: Understood = field(default_factory=lambda: Understood({}, "refused"))
    planes: set[int] = field(default_factory=set)  # those that are still on its tasks


class OrderQueue:
    """`watch` and `guide` are the flight's. The rest is for any thread, and may refuse in words."""

    def __init__(self, phase: Phase, log: Path, helper: Helper | None, about: str) -> None:
        self.phase, self.log, self.about, self._helper = phase, log, about, helper
        self.paused, self.speed, self.stopping = True, USUAL_SPEED, threading.Event()
        self.moment: Moment | None = None
        self.outcome = ""  # once the flight has ended
        self.heard: list[Heard] = []
        self.changes: list[Heard] = []  # a page asks for those that it has not seen
        self._open: dict[int, Heard] = {}
        self._turn, self._model_turn = threading.RLock(), threading.Lock()
        self._given: dict[int, list[Understood]] = {}
        self._stepped = self._looked = 0.0

    def hear(self, text: str) -> str | None:
        said = text.strip().rstrip(".!").lower()
        with self._turn:
            if said in (*YES, *NO):
                proposal = next((order.id for order in self._in("proposed")), -1)
                return self.confirm(proposal) if said in YES else self.cancel(proposal)
            if said in UNDO:
                return self.cancel(len(self.heard) - 1)
            self.heard.append(order := Heard(len(self.heard), text.strip()[:MAX_LETTERS]))
            if refusal := self._refusal(text):
                self._tell(order, "done", refusal)
            else:
                self._tell(order, "reading", "")
                self._read(order)
        return refusal

    def confirm(self, id: int) -> str | None:
        with self._turn:
            if id not in self._open or self._open[id].state != "proposed":
                return "There is no proposal to confirm."
            self._tell(self._open[id], "due", "You confirmed it.")
        return None

    def cancel(self, id: int) -> str | None:
        with self._turn:
            if not (order := self._open.get(id)):
                return "That has nothing left to cancel."
            if order.state == "flying":
                return self.hear(f"Plane {', '.join(map(str, sorted(order.planes)))}, cancel.")
            self._tell(order, "done", "You cancelled it, and nothing moved.")
        return None

    def close(self, outcome: str) -> None:
        with self._turn:
            self._drop_all("Dropped: the flight ended.")
            self.outcome = outcome

    def watch(self, view: View, queues: Queues) -> None:
        """Holds the flight before a step, for as long as pause and speed ask."""
        if self.moment is None:
            # Training holds SIGTERM back until an iteration ends, which a paused one never does.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with self._turn:
                self._show(view, queues, 0)
                for order in self._in("reading"):
                    self._read(order)
        env = 0 if self.phase == "train" else int(view.over.argmin())
        while not view.over[env]:
            if self.stopping.is_set():
                raise StoppedError
            now = time.monotonic()
            with self._turn:
                if is_new := self.moment and self.moment.episode != view.episode[env]:
                    self._drop_all("Dropped: the episode ended.")
                self._follow(view, queues, env)
                if is_new or now - self._looked >= GLANCE:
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

    def _in(self, *states: State) -> list[Heard]:
        return [order for order in self._open.values() if order.state in states]

    def _tell(self, order: Heard, state: State, news: str) -> None:
        order.state, self._open[order.id] = state, order
        if state == "done":
            del self._open[order.id]
        if news:
            order.story.append(news)
            asks = " (y or n)" if state == "proposed" else ""
            print(plain(f"{order.text!r}: {news}{asks}"), flush=True)
        self.changes.append(order)

    def _drop_all(self, why: str) -> None:
        for order in list(self._open.values()):
            self._tell(order, "done", why)

    def _refusal(self, text: str) -> str | None:
        if self.outcome:
            return "The flight has ended."
        if not text.strip() or len(text) > MAX_LETTERS:
            return f"An order has from 1 to {MAX_LETTERS} letters, and this has {len(text):,}."
        full = len(self._in("reading", "due")) >= MAX_WAITING
        return f"{MAX_WAITING} orders are waiting already." if full else None

    def _read(self, order: Heard) -> None:
        """A model has a thread of its own, so that one that hangs holds nothing else up."""
        if not self.moment:
            return  # until the flight begins
        scene = self.moment.scene
        alone = mediate(order.text, scene, None)

        def ask() -> None:
            with self._model_turn:
                try:
                    self._settle(order, mediate(order.text, scene, self._helper))
                except GuiderailError as error:
                    self._settle(order, alone._replace(note=f"The model failed: {error}."))

        if self._helper and self._helper.is_needed(read_order(order.text, scene)):
            threading.Thread(target=ask, daemon=True).start()
        else:
            self._settle(order, alone)

    def _settle(self, order: Heard, found: Understood) -> None:
        with self._turn:
            if order.state != "reading":
                return
            order.understood = found._replace(dropped=0, questions=())  # as a replay finds it
            meaning = in_words(found.tasks, found.released)
            if not found.acts:
                self._tell(order, "done", found.note)
            elif found.exact:
                self._tell(order, "due", meaning)
            else:
                for earlier in self._in("proposed"):
                    self._tell(earlier, "done", "Replaced by a later proposal.")
                proposal = f"{found.note} The {found.by} proposes: {meaning}"
                self._tell(order, "proposed", proposal.strip())

    def _follow(self, view: View, queues: Queues, env: int) -> None:
        """Notes the tasks that have ended, and gives those that are due."""
        step, fresh = int(view.clock[env]), as_advice(self._given.get(env, [])).tasks
        for plane in {*np.flatnonzero(queues.leg[env] == 0).tolist()} - fresh.keys():
            end = "arrived" if queues.busy[env, plane] else "ran out of time"
            self._relieve(plane, end if view.flying[env, plane] else "stopped flying", step)
        for order in self._in("due"):
            found = order.understood
            for plane in (*found.tasks, *found.released):
                end = "got another order" if plane in found.tasks else "was released"
                self._relieve(plane, end, step)
            self._given.setdefault(env, []).append(found)
            line = logged(order.text, found, self.phase, int(view.episode[env]), step)
            with self.log.open("a", encoding="utf-8") as log:
                log.write(line.model_dump_json() + "\n")
            order.planes = set(found.tasks)
            given = f"Given in episode {line.episode}, at step {step}."
            self._tell(order, "flying" if order.planes else "done", given)

    def _relieve(self, plane: int, end: str, step: int) -> None:
        for order in self._in("flying"):
            if plane in order.planes:
                order.planes.remove(plane)
                news = f"Plane {plane} {end} at step {step}."
                self._tell(order, "flying" if order.planes else "done", news)

    def _show(self, view: View, queues: Queues, env: int) -> None:
        frame, given = frame_of(view, queues, env), as_advice(self._given.get(env, []))
        frame.target[list(given.released)] = NO_TARGET
        for plane, region in given.tasks.items():
            frame.target[plane] = region  # so that an order shows while the flight is paused
        self.moment = Moment(int(view.episode[env]), frame, scene_of(view, env))
