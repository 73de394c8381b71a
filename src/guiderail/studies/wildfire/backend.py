"""What training sees of a batch of worlds, whether our simulator or a Unity build runs them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int

from guiderail.studies.wildfire.island import BOUNDARY

IMAGE = (42, 42, 3)
VECTOR = 8
POSITION, HEADING, TANK, FIRE, SEEN = slice(0, 2), slice(2, 4), 4, slice(5, 7), 7


class Tally(NamedTuple):
    """An episode so far. All but the last two are means over planes."""

    reward: Any
    crashes: Any
    trees_extinguished: Any
    extinguishing_reward: Any
    trees_prepared: Any
    preparing_reward: Any
    drops: Any
    refills: Any
    fire_out: Any
    village_threatened: Any
    trees_burnt: Any
    length: Any


class View(NamedTuple):
    """A world that is `over` shows its last moment for one step, and then starts again."""

    vector: Float[np.ndarray, "worlds planes 8"]
    image: Float[np.ndarray, "worlds planes 42 42 3"] | None
    may_drop: Bool[np.ndarray, "worlds planes"]
    reward: Float[np.ndarray, "worlds planes"]  # for the step that led here
    finished: Bool[np.ndarray, "worlds planes"]  # for good; the time limit finishes no plane
    over: Bool[np.ndarray, "worlds"]
    episode: Int[np.ndarray, "worlds"]
    clock: Int[np.ndarray, "worlds"]
    village: Float[np.ndarray, "worlds 2"]

    @property
    def flying(self) -> Bool[np.ndarray, "worlds planes"]:
        return np.asarray(~(self.finished | self.over[:, None]))

    def positions(self, world: int) -> list[list[float]]:
        return (BOUNDARY * self.vector[world, :, POSITION]).tolist()  # type: ignore[no-any-return]

    def fires(self, world: int) -> list[list[float]]:
        """The nearest fire of each flying plane that sees one."""
        seeing = (self.vector[world, :, SEEN] > 0) & self.flying[world]
        return (BOUNDARY * self.vector[world, seeing, FIRE]).tolist()  # type: ignore[no-any-return]


class Choice(NamedTuple):
    steer: Float[np.ndarray, "worlds planes"]
    drop: Bool[np.ndarray, "worlds planes"]
    log_chance: Float[np.ndarray, "worlds planes"] | None = None


Pilot = Callable[[View], Choice]


class Backend(Protocol):
    """Its state is a tree of arrays, which checkpoints hold."""

    worlds: int
    resumes: bool  # if not, a state from another process is of no use, and it must `start` again

    def start(self, first: int = 0) -> tuple[Any, View]:
        """From the episode with this number."""

    def step(self, state: Any, view: View, steer: np.ndarray, drop: np.ndarray) -> tuple[Any, View]:
        """`view` is the one that it gave last."""

    def tally(self, state: Any, world: int) -> Tally:
        """Of a world that is over."""

    def ground(self, state: Any, world: int) -> np.ndarray | None:
        """The state of each cell, where the backend tells it."""
