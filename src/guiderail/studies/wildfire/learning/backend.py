"""What training sees of a batch of envs, whether our simulator or a Unity build runs them."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int

from guiderail.envs.wildfire.island import BOUNDARY
from guiderail.envs.wildfire.measures import FIRE, POSITION, SEEN, Tally

Either = Any  # a NumPy array on the host, and a JAX one inside a compiled loop


class View(NamedTuple):
    """An env that is `over` shows its last moment for one step, and then starts again."""

    vector: Float[Either, "envs planes 8"]
    image: Float[Either, "envs planes 42 42 3"] | None
    may_drop: Bool[Either, "envs planes"]
    reward: Float[Either, "envs planes"]  # for the step that led here
    finished: Bool[Either, "envs planes"]  # for good; the time limit finishes no plane
    over: Bool[Either, "envs"]
    episode: Int[Either, "envs"]
    clock: Int[Either, "envs"]
    village: Float[Either, "envs 2"]

    @property
    def flying(self) -> Bool[Either, "envs planes"]:
        return ~(self.finished | self.over[:, None])

    def positions(self, env: int) -> list[list[float]]:
        return (BOUNDARY * self.vector[env, :, POSITION]).tolist()  # type: ignore[no-any-return]

    def fires(self, env: int) -> list[list[float]]:
        """The nearest fire of each flying plane that sees one."""
        seeing = (self.vector[env, :, SEEN] > 0) & self.flying[env]
        return (BOUNDARY * self.vector[env, seeing, FIRE]).tolist()  # type: ignore[no-any-return]


class Choice(NamedTuple):
    steer: Float[Either, "envs planes"]
    drop: Bool[Either, "envs planes"]
    log_prob: Float[Either, "envs planes"] | None = None


class Move(NamedTuple):
    own: Choice
    overridden: Bool[np.ndarray, "envs planes"]
    steer: Float[np.ndarray, "envs planes"]  # as flown
    drop: Bool[np.ndarray, "envs planes"]


Pilot = Callable[[View], Choice]  # a `jax.tree_util.Partial` can also run in a compiled loop


class Backend(Protocol):
    """Its state is a tree of arrays, which checkpoints hold."""

    num_envs: int
    resumes: bool  # if not, a state from another process is of no use, and it must `start` again

    def start(self, first: int = 0) -> tuple[Any, View]:
        """From the episode with this number."""

    def step(self, state: Any, view: View, steer: np.ndarray, drop: np.ndarray) -> tuple[Any, View]:
        """`view` is the one that it gave last."""

    def tally(self, state: Any, env: int) -> Tally:
        """Of an env that is over."""

    def ground(self, state: Any, env: int) -> np.ndarray | None:
        """The state of each cell, where the backend tells it."""
