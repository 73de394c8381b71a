"""Flying a batch of envs, for training, testing and the console alike."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np
from jax.tree_util import Partial

from guiderail.studies.wildfire.guidance.intervention import Crew, Guide, consult, override
from guiderail.studies.wildfire.learning.backend import Backend, Move, Pilot, View

Episode = dict[str, float]  # its number, and every metric
Ended = list[tuple[int, Episode]]  # each with the step that ended it, counted from 1

STRETCH = 15  # steps of a test between two looks of `watch`, at most


class Flight(NamedTuple):
    state: Any  # the backend's
    view: View
    crew: Crew


class Trace(NamedTuple):
    """Steps, on the first axis of every array."""

    views: View  # before each
    moves: Move


@runtime_checkable
class Cruising(Protocol):
    """A backend that can fly many steps in one compiled call."""

    def cruise(
        self, flight: Flight, pilot: Partial, trace: Any, span: tuple[int, int], guided: bool
    ) -> tuple[Flight, Any, int]:
        """Fly the steps of `span`, and write them in `trace` unless that is None.

        It stops early once an episode ends or, if `guided`, there is a report for the guide.
        Gives the number of the next step last.
        """

    def blank_trace(self, flight: Flight, pilot: Partial, steps: int) -> Any: ...


@dataclass(frozen=True)
class Range:
    """Where planes fly, who may take them over, and who looks on."""

    backend: Backend
    guide: Guide | None = None
    watch: Callable[[Backend, Flight], None] | None = None
    every_step: bool = False  # a person takes part, and may speak with no report to answer

    def start(self, first: int = 0) -> Flight:
        state, view = self.backend.start(first)
        return Flight(state, view, Crew.idle(*view.finished.shape))

    def step(self, flight: Flight, pilot: Pilot) -> tuple[Flight, Move, list[Episode]]:
        """The episodes are those that this step ended."""
        state, view, crew = self._attended(flight)
        own = jax.device_get(pilot(view))
        move = Move(own, np.zeros_like(own.drop), own.steer, own.drop)
        if self.guide:
            later, move = jax.device_get(override(crew._replace(asked=None), view, own))
            crew = later._replace(asked=crew.asked)
        after = Flight(*self.backend.step(state, view, move.steer, move.drop), crew)
        return after, move, self._ended(view, after)

    def fly(
        self, flight: Flight, pilot: Pilot, steps: int, *, traced: bool = False
    ) -> tuple[Flight, Any, Ended]:
        """So many steps, and their `Trace` if it is wanted."""
        backend, ended = self.backend, Ended()
        if isinstance(backend, Cruising) and isinstance(pilot, Partial) and not self.every_step:
            trace, done = backend.blank_trace(flight, pilot, steps) if traced else None, 0
            while done < steps:
                before = self._attended(flight)
                span = done, steps
                flight, trace, done = backend.cruise(before, pilot, trace, span, bool(self.guide))
                ended += [(done, episode) for episode in self._ended(before.view, flight)]
            return flight, trace, ended
        rows = []
        for done in range(1, steps + 1):
            view = flight.view
            flight, move, episodes = self.step(flight, pilot)
            rows += [Trace(view, move)] * traced
            ended += [(done, episode) for episode in episodes]
        return flight, jax.tree.map(lambda *row: np.array(row), *rows) if traced else None, ended

    def test(self, pilot: Pilot, episodes: int) -> list[Episode]:
        flight, found = self.start(), list[Episode]()
        steps = STRETCH if isinstance(self.backend, Cruising) else 1  # Unity has none to spare
        while len(found) < episodes:
            flight, _, ended = self.fly(flight, pilot, steps)
            found += [episode for _, episode in ended]
        return sorted(found, key=lambda episode: episode["episode"])

    def _attended(self, flight: Flight) -> Flight:
        """Once it has been watched, and the guide has had its say."""
        if self.watch:
            self.watch(self.backend, flight)
        if not self.guide:
            return flight
        ground = partial(self.backend.ground, flight.state)
        return flight._replace(crew=consult(flight.crew, flight.view, self.guide, ground))

    def _ended(self, before: View, flight: Flight) -> list[Episode]:
        """An env that was over is over for good unless it has a new episode."""
        state, view, crew = flight
        flown = ~before.over | (view.episode != before.episode)
        return [
            {"episode": int(view.episode[env])}
            | self.backend.tally(state, env)._asdict()
            | crew.tally(env)
            for env in np.flatnonzero(view.over & flown).tolist()
        ]
