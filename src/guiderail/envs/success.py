"""Which episodes count as successes."""

import sys
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import numpy as np

from guiderail.io.settings import Settings
from guiderail.rl.rollout import Transition

if TYPE_CHECKING:
    import pandas as pd

FLAGS = ("is_success", "success")  # keys of the info
LAST = "last:"  # before a key, where only an episode's last step counts
ANY_GAIN = sys.float_info.min  # whatever the unit of reward
NEARLY_ALL = 0.9  # of episodes

Success = float | str | None  # the least return, or a key of the info. None is the usual rule.


class UsualSuccess(Settings):
    """The rule where the user gives none."""

    format: Literal[1] = 1
    rule: Success = None
    held: tuple[str, ...] = ()  # flags that begin true, so that the task is to keep them so

    def judged(self, play: Callable[..., "pd.DataFrame"], rule: Success) -> "pd.DataFrame":
        """The episodes that `play` gives, with a column `success` if there is a rule for it."""
        rule = self.rule if rule is None else rule
        if isinstance(rule, str):
            episodes = play(flag=rule.removeprefix(LAST).strip())
            if rule.startswith(LAST) or rule in self.held:
                episodes["success"] = episodes.pop("success_at_end")
            return episodes
        episodes = play()
        if rule is None:
            return episodes
        return episodes.assign(success=(episodes["return"] >= rule).astype(float))


class SuccessSigns:
    """What random play shows of how an environment marks success."""

    def __init__(self) -> None:
        self._flags, self._pays_on_the_way = set[str](), False
        self._first_steps, self._true_at_once = 0, Counter[str]()

    def add(self, transition: Transition) -> None:
        after = transition.next_step
        for row, info in enumerate(after.info):
            self._flags.update(flag for flag in FLAGS if flag in info)
            if after.active[row]:
                self._pays_on_the_way |= bool(after.reward[row])
                if after.time[row] == 1:
                    self._first_steps += 1
                    true = (key for key, value in info.items() if np.isscalar(value) and value)
                    self._true_at_once.update(map(str, true))

    def usual(self) -> UsualSuccess:
        rule = min(self._flags) if self._flags else None if self._pays_on_the_way else ANY_GAIN
        least = NEARLY_ALL * self._first_steps
        held = sorted(key for key, count in self._true_at_once.items() if count >= least)
        return UsualSuccess(rule=rule, held=tuple(held))
