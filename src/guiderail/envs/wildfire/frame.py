"""One moment of one env, as films keep it and pictures draw it."""

from typing import NamedTuple

import numpy as np

NO_TARGET = -1


class Frame(NamedTuple):
    ground: np.ndarray  # all bare, where the backend does not show it
    vector: np.ndarray
    finished: np.ndarray
    target: np.ndarray  # the region that the autopilot flies each plane to
    village: np.ndarray
    clock: np.ndarray
