"""What a plane observes, what is counted of an episode, and what a film keeps of a moment."""

from typing import Any, NamedTuple

import numpy as np

IMAGE = (42, 42, 3)
VECTOR = 8
POSITION, HEADING, TANK, FIRE, SEEN = slice(0, 2), slice(2, 4), 4, slice(5, 7), 7
NO_TARGET = -1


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


class Frame(NamedTuple):
    ground: np.ndarray  # all bare, where the backend does not show it
    vector: np.ndarray
    finished: np.ndarray
    target: np.ndarray  # the region that the autopilot flies each plane to
    village: np.ndarray
    clock: np.ndarray
