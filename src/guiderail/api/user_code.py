"""The caller's environment and functions: their names in config, and whether they have changed."""

import hashlib
import logging
from collections.abc import Callable, Mapping
from typing import Any
from uuid import uuid4

import gymnasium
import numpy as np

from guiderail.envs.adapters.checked import CheckedEnv
from guiderail.envs.adapters.spec import GIVEN
from guiderail.envs.adapters.user_code import Reader, brief
from guiderail.errors import GuiderailError
from guiderail.io.files import digest
from guiderail.pipeline.tracking.objects import UnknowableError, fingerprint
from guiderail.studies.gymnasium.config import GymnasiumConfig

Code = str | Callable[..., Any]

TRIAL = 300  # steps of random play

log = logging.getLogger(__name__)


def name_in_config(key: str, code: Code) -> str:
    if isinstance(code, gymnasium.Env):
        raise GuiderailError(
            f"guiderail.run: {key}: training needs many copies of it, so give its id, or a "
            "function that makes a new one, such as `lambda: MyEnv()`"
        )
    if isinstance(code, str):
        return code
    if not callable(code):
        raise GuiderailError(f"guiderail.run: {key}: should be a function, but is {brief(code)}")
    name = getattr(getattr(code, "func", code), "__name__", "")  # `func`, of a partial
    return f"{GIVEN}:{name if name.isidentifier() else key}"


def fingerprints(
    code: Mapping[str, Code], config: GymnasiumConfig, *, kept: bool
) -> dict[str, str]:
    """Of each piece of code, and of what it does. One that cannot be read is new each time."""
    behaviour, found = _behaviour(config), {}
    for key in code:
        try:
            found[key] = digest([fingerprint(code[key]) if kept else "", behaviour[key]])[:16]
        except UnknowableError as error:
            found[key] = uuid4().hex[:16]
            log.warning(
                "guiderail cannot tell whether `%s` has changed, as %s. The runs that use it are "
                "trained again in every call",
                *(key, error),
            )
    return found


def _behaviour(config: GymnasiumConfig) -> dict[str, str]:
    """This catches much that reading the code cannot, such as a change to a file that it opens."""
    totals = {key: hashlib.sha256() for key in ("environment", "describe", "rule")}
    task, random = config.task, np.random.default_rng(0)
    reader, done = Reader(config.words(ruled=True), task.actions), True
    with CheckedEnv(task) as env:
        for step in range(TRIAL):
            if done:
                env.reset("sample", 1, step)
            totals["describe"].update(repr(reader.describe(env.observation)).encode())
            totals["rule"].update(repr(reader.rule(env.observation)).encode())
            totals["environment"].update(env.inputs.tobytes() + env.legal.tobytes())
            action = np.array(random.choice(np.flatnonzero(env.legal)))
            outcome = env.step(action if env.points is None else env.points[action])
            totals["environment"].update(env.inputs.tobytes() + repr(outcome).encode())
            done = outcome.terminated or outcome.truncated
    return {key: total.hexdigest() for key, total in totals.items()}
