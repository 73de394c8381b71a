"""A user's goals: which of them hold, and an observation that shows those achieved so far."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from guiderail.envs.adapters.inputs import GOALS, is_vector
from guiderail.envs.adapters.spec import Code
from guiderail.envs.adapters.user.reader import as_truth, of_observations
from guiderail.errors import GuiderailError
from guiderail.rl.interfaces import Array, Step


class Goals:
    """A vector gains a flag for each goal. Any other observation gains the key `goals`."""

    def __init__(self, tests: Mapping[str, Code], space: Space[Any]) -> None:
        self._tests = [of_observations(GOALS, test, as_truth) for test in tests.values()]
        self._own, flags = space, spaces.Box(0, 1, (len(tests),))
        self._vector = is_vector(space)
        self.space: Space[Any]
        if self._vector:
            flat: Any = spaces.flatten_space(space)
            low, high = np.r_[flat.low, flags.low], np.r_[flat.high, flags.high]
            self.space = spaces.Box(low.astype(np.float32), high.astype(np.float32))
        else:
            parts = dict(space) if isinstance(space, spaces.Dict) else {"observation": space}
            if GOALS in parts:
                raise GuiderailError(f"`goals`: the observation already has a key '{GOALS}'")
            self.space = spaces.Dict(parts | {GOALS: flags})

    def at(self, observation: Any, info: Any) -> list[bool]:
        """Which tests are true of one observation."""
        return [test(observation, info) for test in self._tests]

    def holding(self, step: Step, rows: Array) -> Array:
        """Which tests are true in these rows."""
        return step.map(self.at, rows, [False] * len(self._tests))

    def shown(self, observation: Any, achieved: np.ndarray) -> Any:
        """One observation, as a user's own learner gets it."""
        flags = achieved.astype(np.float32)
        if self._vector:
            flat: Any = spaces.flatten(self._own, observation)
            return np.concatenate([flat, flags], dtype=np.float32)
        parts = observation if isinstance(self._own, spaces.Dict) else {"observation": observation}
        return {**parts, GOALS: flags}
