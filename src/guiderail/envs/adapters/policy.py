"""The policy that a user's trainer gives, which may have a memory."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from guiderail.envs.adapters.user_code import called


def _later_arguments(function: Callable[..., Any]) -> list[str]:
    """The names of those after the observation."""
    with suppress(ValueError):  # a built-in function may have no signature
        return list(inspect.signature(getattr(function, "forward", function)).parameters)[1:]
    return []


class UserPolicy:
    """Calls it as Stable-Baselines3 calls `predict`, as far as it takes those arguments.

    `episode_start` is an array of one flag. A policy that takes `state` gives `(action, state)`.
    """

    def __init__(self, policy: Callable[..., Any], subject: str) -> None:
        self._policy, self._subject, self._takes = policy, subject, _later_arguments(policy)
        function = getattr(policy, "func", policy)  # of a partial
        owners: list[Any] = [policy, function, getattr(function, "__self__", None)]  # of a method
        self._reset = next((owner.reset for owner in owners if hasattr(owner, "reset")), None)
        self._state, self._starts = None, True

    def reset(self) -> None:
        self._state, self._starts = None, True
        if self._reset:
            called(f"{self._subject}: its reset()", self._reset)

    def __call__(self, observation: Any) -> Any:
        offered = {"state": self._state, "episode_start": np.array([self._starts])}
        taken = {name: value for name, value in offered.items() if name in self._takes}
        action, self._starts = called(self._subject, self._policy, observation, **taken), False
        if "state" in taken and isinstance(action, tuple) and len(action) == 2:
            action, self._state = action
        return action
