"""The caller's environments and functions: their names in config, and whether they have changed."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any
from uuid import uuid4

from guiderail.envs.adapters.checked import CheckedEnv
from guiderail.envs.adapters.contract import random_steps
from guiderail.envs.adapters.reader import Reader
from guiderail.envs.adapters.spec import GIVEN
from guiderail.envs.adapters.user_code import brief
from guiderail.errors import GuiderailError
from guiderail.io.files import digest
from guiderail.pipeline.tracking.objects import UnknowableError, fingerprint
from guiderail.studies.gymnasium.config import GymnasiumConfig

KEYS = ("environment", "describe", "rule", "situation", "trainer")  # that name code
TRIAL = 300  # steps of random play

log = logging.getLogger(__name__)


@dataclass
class Code:
    functions: dict[tuple[str, str], Callable[..., Any]] = field(default_factory=dict)

    def named_in(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """The keys of a study or a task as config has them, with a name for each function."""
        named = {
            key: self._name(key, value) if key in KEYS else value for key, value in keys.items()
        }
        if isinstance(tasks := keys.get("tasks"), Mapping):
            named["tasks"] = {name: self._task(task) for name, task in tasks.items()}
        elif isinstance(tasks, list | tuple):
            named["tasks"] = [self._task(task) for task in tasks]
        return named

    def _task(self, task: Any) -> Any:
        return self.named_in(task) if isinstance(task, Mapping) else self._name("environment", task)

    def _name(self, key: str, code: Any) -> str | None:
        if code is None or isinstance(code, str):
            return code
        if key == "environment" and hasattr(code, "step") and not isinstance(code, type):
            raise GuiderailError(
                f"guiderail.run: {key}: training needs many copies of it, so give its id, or a "
                "function that makes a new one, such as `lambda: MyEnv()`"
            )
        if not callable(code):
            raise GuiderailError(
                f"guiderail.run: {key}: should be a function, but is {brief(code)}"
            )
        stem = getattr(getattr(code, "func", code), "__name__", "")  # `func`, of a partial
        stem = f"{GIVEN}:{stem if stem.isidentifier() else key}"
        names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        return next(name for name in names if self.functions.setdefault((key, name), code) is code)

    def fingerprints(self, config: GymnasiumConfig, *, kept: bool) -> dict[tuple[str, str], str]:
        """Of each piece of code in each task, and of what it does."""
        found = {}
        for name, task in config.tasks_to_run.items():
            behaviour = _behaviour(task)
            for key in (key for key in KEYS if getattr(task, key)):
                code = self.functions.get((key, getattr(task, key)), getattr(task, key))
                found[name, key] = digest([_source(key, code) if kept else "", behaviour.get(key)])[
                    :16
                ]
        return found


def _source(key: str, code: Any) -> str:
    """Code that cannot be read is new each time."""
    try:
        return fingerprint(code)
    except UnknowableError as error:
        log.warning(
            "guiderail cannot tell whether `%s` has changed, as %s. The runs that use it are "
            "trained again in every call",
            *(key, error),
        )
        return uuid4().hex


def _behaviour(task: GymnasiumConfig) -> dict[str, str]:
    """This catches much that reading the code cannot, such as a change to a file that it opens."""
    totals = {key: hashlib.sha256() for key in ("environment", "describe", "rule")}
    reader = Reader(task.words(ruled=True), task.task.actions)
    with CheckedEnv(task.task) as env:
        for _ in islice(random_steps(env), TRIAL):
            for agent in env.agents:
                outcome = repr((agent.reward, agent.active, agent.truncated)).encode()
                totals["environment"].update(
                    agent.inputs.tobytes() + agent.legal.tobytes() + outcome
                )
                text, ruled = (
                    reader.read(agent.observation, agent.info) if agent.active else ("", None)
                )
                totals["describe"].update(repr(text).encode())
                totals["rule"].update(repr(ruled).encode())
    return {key: total.hexdigest() for key, total in totals.items()}
