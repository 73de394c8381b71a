"""Which episodes count as successes."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Literal

import pandas as pd

from guiderail.envs import CheckedEnv
from guiderail.io import write_atomic
from guiderail.studies.gymnasium.settings import Success
from guiderail.study import GuiderailError, Settings

FLAGS = ("is_success", "success")  # keys of the info
ANY_GAIN = 1e-9


class UsualSuccess(Settings):
    """The rule where the user gives none."""

    FILE: ClassVar[str] = "success.json"

    format: Literal[1] = 1
    rule: Success

    def save(self, folder: Path) -> None:
        write_atomic(folder / self.FILE, self.model_dump_json())


class Signs:
    """What random play shows of how an environment marks success."""

    def __init__(self) -> None:
        self._flags, self._pays_on_the_way = set[str](), False

    def look(self, env: CheckedEnv) -> None:
        for agent in env.agents:
            self._flags.update(flag for flag in FLAGS if flag in agent.info)
            self._pays_on_the_way |= agent.active and agent.reward != 0

    def usual(self, *, needed: bool) -> UsualSuccess:
        rule = min(self._flags) if self._flags else None if self._pays_on_the_way else ANY_GAIN
        if needed and rule is None:
            raise GuiderailError(
                "`primary` is success, but the environment's info has no `is_success`, and it pays "
                "before an episode's end. Set `success` to the least return that counts, or to a "
                "key of the info"
            )
        return UsualSuccess(rule=rule)


def with_success(play: Callable[..., pd.DataFrame], rule: Success, dataset: Path) -> pd.DataFrame:
    """The episodes that `play` gives, with a column `success` if there is a rule for it."""
    if rule is None and (path := dataset / UsualSuccess.FILE).exists():
        rule = UsualSuccess.model_validate_json(path.read_bytes()).rule
    if rule is None or isinstance(rule, str):
        return play(flag=rule)
    episodes = play()
    return episodes.assign(success=(episodes["return"] >= rule).astype(float))
