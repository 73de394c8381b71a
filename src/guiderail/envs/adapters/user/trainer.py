"""A user's own learner, and the policy that it gives, which may have a memory."""

import inspect
import shutil
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import Field

from guiderail.envs.adapters.spec import Code, title_of
from guiderail.envs.adapters.user.user_code import brief, called, load
from guiderail.errors import GuiderailError
from guiderail.io.options import Options
from guiderail.io.settings import Settings


class Trainer(Settings):
    """A user's function `(env, seed, steps)`, which gives a function from observation to action.

    Calling this calls that, and explains its faults. If it takes `folder`, it gets an empty one.

    Attributes:
        function: Itself, or its name as `module:function`.
        options: Further keyword arguments for it.
    """

    function: Code
    options: Options = Field(default_factory=dict)

    def _given(self, function: Callable[..., Any], folder: Path) -> dict[str, Any]:
        takes_folder = "folder" in inspect.signature(function).parameters
        return ({"folder": folder} if takes_folder else {}) | deepcopy(self.options)

    def load(self) -> Callable[..., Any]:
        """The function, if it can be imported and takes these arguments."""
        function = load("trainer", self.function)
        try:
            inspect.signature(function).bind(
                "env", "seed", "steps", **self._given(function, Path())
            )
        except TypeError as error:
            raise GuiderailError(
                f"`trainer`: {title_of(self.function)} should take (env, seed, steps) and any "
                f"`trainer_options`: {error}"
            ) from None
        return function

    def __call__(self, env: Any, seed: int, steps: int, folder: Path | None = None) -> "UserPolicy":
        name, function = title_of(self.function), self.load()
        subject = f"`trainer`: {name}"
        with TemporaryDirectory() as scratch:
            policy = called(
                subject, function, env, seed, steps, **self._given(function, Path(scratch))
            )
            if folder and any(Path(scratch).iterdir()):
                shutil.copytree(scratch, folder, dirs_exist_ok=True)
        if not callable(policy):
            raise GuiderailError(
                f"{subject} should return a function from an observation to an action, such as "
                f"`lambda observation: agent.predict(observation)[0]`, but gave {brief(policy)}"
            )
        return UserPolicy(policy, f"`trainer`: the policy from {name}")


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
