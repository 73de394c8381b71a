"""The caller's environments and functions: their names in config, and whether they have changed."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count, islice, product
from typing import Any
from uuid import uuid4

from guiderail.envs import Task
from guiderail.envs.adapters.random_play import random_play
from guiderail.envs.adapters.spec import GIVEN, MEASURES
from guiderail.envs.adapters.user.reader import of_observations
from guiderail.envs.adapters.user.user_code import brief
from guiderail.errors import GuiderailError
from guiderail.guidance.mechanism import MECHANISMS
from guiderail.io.files import digest
from guiderail.io.options import OPTIONS, packed_options
from guiderail.pipeline.tracking.objects import UnknowableError, fingerprint
from guiderail.rl.interfaces import Step
from guiderail.studies.gymnasium.config import GymnasiumConfig

KEYS = ("environment", "describe", "rule", "situation", "trainer", *MEASURES)  # that name code
TABLES = ("goals", "skills")  # of functions, by name
TRIAL = 300  # steps of random play

log = logging.getLogger(__name__)


@dataclass
class Code:
    functions: dict[tuple[str, str], Callable[..., Any]] = field(default_factory=dict)

    def named_in(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """The keys of a study or a task as config has them, with a name for each function."""
        named = {key: self._value(key, value) for key, value in keys.items()}
        if isinstance(tasks := keys.get("tasks"), Mapping):
            named["tasks"] = {name: self._task(task) for name, task in tasks.items()}
        elif isinstance(tasks, list | tuple):
            named["tasks"] = [self._task(task) for task in tasks]
        return named

    def _value(self, key: str, value: Any) -> Any:
        if key.lower() in OPTIONS and isinstance(value, Mapping):
            try:
                return packed_options(value)
            except ValueError as error:
                raise GuiderailError(f"guiderail.run: {key}: {error}") from None
        if key in TABLES and isinstance(value, Mapping):
            return {name: self._name(key, code) for name, code in value.items()}
        if key == "arms" and isinstance(value, Mapping):
            return {n: self.named_in(a) if isinstance(a, Mapping) else a for n, a in value.items()}
        if key == "mechanism" and isinstance(value, list | tuple):
            return [self._name(key, one) for one in value]
        return self._name(key, value) if key in (*KEYS, "mechanism") else value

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
            own = {arm.mechanism for arm in task.arms_to_run.values()} - {None, *MECHANISMS}
            names: dict[str, Any] = {f"mechanism {one}": [one] for one in own} | {
                key: [*given.values()] if key in TABLES else [given]
                for key in (*KEYS, *TABLES)
                if (given := getattr(task, key))
            }
            for label, listed in names.items():
                key = label.partition(" ")[0]
                code = [self.functions.get((key, one), one) for one in listed]
                source = "".join(_source(key, one) for one in code) if kept else ""
                found[name, label] = digest([source, behaviour.get(key)])[:16]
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


def _behaviour(config: GymnasiumConfig) -> dict[str, str]:
    """This catches much that reading the code cannot, such as a change to a file that it opens."""
    totals = defaultdict[str, Any](hashlib.sha256)
    reader = (task := Task.of(config.task, config.words())).reader
    goals = [of_observations("goals", name) for name in config.goals.values()]
    others = [
        *reader.functions.items(),
        *product(["skills"], reader.skills.values()),
        *product(["goals"], goals),
    ]

    def watch(step: Step) -> None:
        totals["environment"].update(step.inputs.tobytes() + step.legal.tobytes())
        for row in step.active.nonzero()[0]:
            text, ruled = reader.read(*(seen := (step.obs[row], step.info[row])))
            totals["describe"].update(repr(text).encode())
            totals["rule"].update(repr(ruled).encode())
            for key, function in others:
                totals[key].update(repr(function(*seen)).encode())

    for *_, after in islice(random_play(task.env, TRIAL, seed=1, watch=watch), TRIAL):
        outcome = after.inputs, after.reward, after.active, after.truncated
        totals["environment"].update(b"".join(part.tobytes() for part in outcome))
    return {key: total.hexdigest() for key, total in totals.items()}
