"""A user's goals: which of them hold, and an observation that shows those achieved so far."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from jaxtyping import Bool

from guiderail.envs.adapters.reader import Info, as_truth, of_observations
from guiderail.errors import GuiderailError

KEY = "goals"
VECTORS = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


class Goals:
    """A vector gains a flag for each goal. Any other observation gains the key `goals`."""

    def __init__(self, tests: Mapping[str, str], space: Space[Any]) -> None:
        self._tests = [of_observations(KEY, name, as_truth) for name in tests.values()]
        self._own, flags = space, spaces.Box(0, 1, (len(tests),))
        self._vector = isinstance(space, VECTORS) and len(space.shape or ()) <= 1
        self.space: Space[Any]
        if self._vector:
            flat: Any = spaces.flatten_space(space)
            low, high = np.r_[flat.low, flags.low], np.r_[flat.high, flags.high]
            self.space = spaces.Box(low.astype(np.float32), high.astype(np.float32))
        else:
            parts = dict(space) if isinstance(space, spaces.Dict) else {"observation": space}
            if KEY in parts:
                raise GuiderailError(f"`goals`: the observation already has a key '{KEY}'")
            self.space = spaces.Dict(parts | {KEY: flags})

    def holding(self, observation: Any, info: Info) -> Bool[np.ndarray, " goals"]:
        return np.array([test(observation, info) for test in self._tests])

    def shown(self, observation: Any, achieved: Bool[np.ndarray, " goals"]) -> Any:
        flags = achieved.astype(np.float32)
        if self._vector:
            flat: Any = spaces.flatten(self._own, observation)
            return np.concatenate([flat, flags], dtype=np.float32)
        parts = observation if isinstance(self._own, spaces.Dict) else {"observation": observation}
        return {**parts, KEY: flags}
