"""The first test episode of a run, kept as frames for the GIF."""

from pathlib import Path

import numpy as np

from guiderail.envs.wildfire.island import BARE, CELLS
from guiderail.envs.wildfire.measures import NO_TARGET, Frame
from guiderail.io import write_arrays
from guiderail.studies.wildfire.learning.backend import Backend
from guiderail.studies.wildfire.learning.flight import STRETCH, Flight


def frame_of(backend: Backend, flight: Flight, env: int) -> Frame:
    state, view, crew = flight
    ground = backend.ground(state, env)
    return Frame(
        ground=np.full((CELLS, CELLS), BARE, np.int8) if ground is None else ground,
        vector=view.vector[env].copy(),
        finished=view.finished[env].copy(),
        target=np.where(crew.queues.leg[env] > 0, crew.queues.region[env], NO_TARGET),
        village=view.village[env].copy(),
        clock=view.clock[env].copy(),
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
            and (view.over[0] or view.clock[0] % STRETCH == 0)
        ):
            self.frames.append(frame_of(backend, flight, 0))
            self._ended = bool(view.over[0])

    def save(self, path: Path) -> None:
        arrays = dict(
            zip(Frame._fields, map(np.stack, zip(*self.frames, strict=True)), strict=True)
        )
        write_arrays(path, **arrays)
