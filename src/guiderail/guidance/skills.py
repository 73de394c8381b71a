"""Skills: the user's functions that act until they end."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from guiderail.envs.adapters.user.reader import is_traced
from guiderail.errors import GuiderailError
from guiderail.rl.interfaces import Array, Step, where

if TYPE_CHECKING:
    from guiderail.envs import Task

NO_SKILL = -1


class Skills:
    """A skill gives an action or its name, or None once it has ended."""

    def __init__(self, task: "Task", names: Sequence[str]) -> None:
        self._env, self._names = task.env, names
        self._choosers = [partial(self._choice, task.reader.skills[name]) for name in names]
        self._ended = np.full(np.shape(self._env.actions.named_choices(np.array(0))), np.nan)

    def _choice(self, skill: Any, obs: Any, info: Any) -> Any:
        action, actions = skill(obs, info), self._env.actions
        if action is None:
            return self._ended
        if isinstance(action, str) and action in self._env.names:
            return actions.named_choices(np.array(self._env.names.index(action)))
        if is_traced(action):
            import jax.numpy as jnp

            return actions.as_choice(jnp.asarray(action))
        return actions.from_trainer(action, "skills")

    def act(self, step: Step, skills: Array) -> tuple[Array, Array]:
        """Each row's choice by the skill with that number, and whether it made one."""
        xp = step.xp
        choices = xp.full((len(skills), *self._ended.shape), np.nan)
        for number, choose in enumerate(self._choosers):
            if step.may_have(rows := skills == number):
                choices = where(rows, step.map(choose, rows, self._ended), choices)
        made = ~xp.isnan(choices).reshape(len(skills), -1).any(axis=1)
        choices = where(made, choices, 0)
        if self._ended.shape:
            return choices, made
        choices = choices.astype(int)
        if xp is np:
            for row in np.flatnonzero(made & ~step.legal[np.arange(len(made)), choices]):
                skill, action = self._names[skills[row]], self._env.names[choices[row]]
                raise GuiderailError(f"`skills`: '{skill}' chose '{action}', which is masked")
        return choices, made
