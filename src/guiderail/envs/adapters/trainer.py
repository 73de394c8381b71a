"""A user's own learner."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from pydantic import Field

from guiderail.envs.adapters.policy import UserPolicy
from guiderail.envs.adapters.spec import modules_of
from guiderail.envs.adapters.user_code import brief, called, load
from guiderail.errors import GuiderailError
from guiderail.io.options import Options
from guiderail.io.settings import Settings


class Trainer(Settings):
    """A user's function `(env, seed, steps)`, which gives a function from observation to action.

    Calling this calls that, and explains its faults.

    Attributes:
        function: As `module:function`.
        options: Further keyword arguments for it.
        fingerprint: Of one that was defined in the calling program.
    """

    function: str
    options: Options = Field(default_factory=dict)
    fingerprint: str = ""

    @property
    def modules(self) -> tuple[str, ...]:
        """For `Stage.imports`."""
        return modules_of(self.function)

    def load(self) -> Callable[..., Any]:
        """The function, if it can be imported and takes these arguments."""
        function = load("trainer", self.function)
        try:
            inspect.signature(function).bind("env", "seed", "steps", **self.options)
        except TypeError as error:
            raise GuiderailError(
                f"`trainer`: {self.function} should take (env, seed, steps) and any "
                f"`trainer_options`: {error}"
            ) from None
        return function

    def __call__(self, env: Any, seed: int, steps: int) -> Callable[[Any], Any]:
        subject, function = f"`trainer`: {self.function}", self.load()
        policy = called(subject, function, env, seed, steps, **deepcopy(self.options))
        if not callable(policy):
            raise GuiderailError(
                f"{subject} should return a function from an observation to an action, such as "
                f"`lambda observation: agent.predict(observation)[0]`, but gave {brief(policy)}"
            )
        return UserPolicy(policy, f"`trainer`: the policy from {self.function}")
