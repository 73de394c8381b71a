"""One step of a batch of envs, for training, testing and the console alike."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from guiderail.studies.wildfire.guidance.intervention import Crew, Guide, intervene
from guiderail.studies.wildfire.learning.backend import Backend, Choice, Pilot, View

Episode = dict[str, float]  # its number, and every metric


class Flight(NamedTuple):
    state: Any  # the backend's
    view: View
    crew: Crew


class Move(NamedTuple):
    own: Choice
    overridden: np.ndarray
    steer: np.ndarray  # as flown
    drop: np.ndarray


@dataclass(frozen=True)
class Range:
    """Where planes fly, who may take them over, and who looks on."""

    backend: Backend
    guide: Guide | None = None
    watch: Callable[[Backend, Flight], None] | None = None

    def start(self, first: int = 0) -> Flight:
        state, view = self.backend.start(first)
        return Flight(state, view, Crew.idle(*view.finished.shape))

    def step(self, flight: Flight, pilot: Pilot) -> tuple[Flight, Move, list[Episode]]:
        """The episodes are those that this step ended."""
        if self.watch:
            self.watch(self.backend, flight)
        state, view, crew = flight
        own = pilot(view)
        move = Move(own, np.zeros_like(own.drop), own.steer, own.drop)
        if self.guide:
            crew, overridden, steer = intervene(
                crew, view, self.guide, partial(self.backend.ground, state)
            )
            move = Move(
                own, overridden, np.where(overridden, steer, own.steer), own.drop & ~overridden
            )
        state, after = self.backend.step(state, view, move.steer, move.drop)
        ended = [
            {"episode": int(after.episode[env])}
            | self.backend.tally(state, env)._asdict()
            | crew.tally(env)
            for env in np.flatnonzero(after.over & ~view.over).tolist()
        ]
        return Flight(state, after, crew), move, ended

    def test(self, pilot: Pilot, episodes: int) -> list[Episode]:
        flight, found = self.start(), list[Episode]()
        while len(found) < episodes:
            flight, _, ended = self.step(flight, pilot)
            found += ended
        return sorted(found, key=lambda episode: episode["episode"])
