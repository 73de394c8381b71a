"""The first test episode of a run, kept as frames for the GIF."""

from pathlib import Path

import numpy as np

from guiderail.studies.wildfire.backend import Backend
from guiderail.studies.wildfire.flight import Flight
from guiderail.studies.wildfire.frame import NO_TARGET, Frame
from guiderail.studies.wildfire.simulator.cells import BARE, CELLS

FORMAT = 1
EVERY = 15  # steps


def frame_of(backend: Backend, flight: Flight, world: int) -> Frame:
    state, view, crew = flight
    ground = backend.ground(state, world)
    return Frame(
        ground=np.full((CELLS, CELLS), BARE, np.int8) if ground is None else ground,
        vector=view.vector[world].copy(),
        finished=view.finished[world].copy(),
        target=np.where(crew.queues.leg[world] > 0, crew.queues.region[world], NO_TARGET),
        village=view.village[world].copy(),
        clock=view.clock[world].copy(),
    )


class Film:
    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self._ended = False

    def watch(self, backend: Backend, flight: Flight) -> None:
        view = flight.view
        if (
            view.episode[0] == 0
            and not self._ended
            and (view.over[0] or view.clock[0] % EVERY == 0)
        ):
            self.frames.append(frame_of(backend, flight, 0))
            self._ended = bool(view.over[0])

    def save(self, path: Path) -> None:
        arrays = dict(
            zip(Frame._fields, map(np.stack, zip(*self.frames, strict=True)), strict=True)
        )
        np.savez_compressed(path, allow_pickle=False, format=FORMAT, **arrays)
