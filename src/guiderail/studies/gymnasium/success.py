"""Which episodes count as successes."""

import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from guiderail.envs import CheckedEnv
from guiderail.errors import GuiderailError
from guiderail.io.files import write_atomic
from guiderail.studies.gymnasium.settings import Success
from guiderail.study import Settings

FLAGS = ("is_success", "success")  # keys of the info
LAST = "last:"  # before a key, where only an episode's last step counts
ANY_GAIN = sys.float_info.min  # whatever the unit of reward
SOLVED = 0.5  # of a run's test episodes
NEARLY_ALL = 0.9  # of episodes


class UsualSuccess(Settings):
    """The rule where the user gives none."""

    FILE: ClassVar[str] = "success.json"

    format: Literal[1] = 1
    rule: Success
    held: tuple[str, ...] = ()  # flags that begin true, so that the task is to keep them so

    def save(self, folder: Path) -> None:
        write_atomic(folder / self.FILE, self.model_dump_json())


class Signs:
    """What random play shows of how an environment marks success."""

    def __init__(self) -> None:
        self._flags, self._pays_on_the_way = set[str](), False
        self._first_steps, self._true_at_once = 0, Counter[str]()

    def look(self, env: CheckedEnv) -> None:
        for agent in env.agents:
            self._flags.update(flag for flag in FLAGS if flag in agent.info)
            self._pays_on_the_way |= agent.active and agent.reward != 0
            if env.steps == 1 and agent.active:
                self._first_steps += 1
                self._true_at_once.update(
                    str(key) for key, value in agent.info.items() if np.isscalar(value) and value
                )

    def usual(self, *, needed: bool) -> UsualSuccess:
        rule = min(self._flags) if self._flags else None if self._pays_on_the_way else ANY_GAIN
        if needed and rule is None:
            raise GuiderailError(
                "`primary` needs successes, but the environment's info has no `is_success`, and it "
                "pays before an episode's end. Set `success` to the least return that counts, or "
                "to a key of the info"
            )
        least = NEARLY_ALL * self._first_steps
        held = sorted(key for key, count in self._true_at_once.items() if count >= least)
        return UsualSuccess(rule=rule, held=tuple(held))


def with_solved(episodes: pd.DataFrame) -> pd.DataFrame:
    """One run's episodes. If they have a `success`, each also says whether the run `solved` it."""
    if "success" not in episodes:
        return episodes
    return episodes.assign(solved=float(episodes["success"].mean() >= SOLVED))


def with_success(play: Callable[..., pd.DataFrame], rule: Success, dataset: Path) -> pd.DataFrame:
    """The episodes that `play` gives, with a column `success` if there is a rule for it."""
    path, usual = dataset / UsualSuccess.FILE, UsualSuccess(rule=None)
    if path.exists():
        usual = UsualSuccess.model_validate_json(path.read_bytes())
    rule = usual.rule if rule is None else rule
    if isinstance(rule, str):
        episodes = play(flag=rule.removeprefix(LAST).strip())
        if rule.startswith(LAST) or rule in usual.held:
            episodes["success"] = episodes.pop("success_at_end")
        return episodes
    episodes = play()
    if rule is None:
        return episodes
    return episodes.assign(success=(episodes["return"] >= rule).astype(float))
