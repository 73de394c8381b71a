"""What a formula may use: the user's features and the action, as random play has them."""

import keyword
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from guiderail.envs.adapters.random_play import random_play
from guiderail.errors import GuiderailError
from guiderail.rl.interfaces import Array, Step
from guiderail.rl.scaling.outliers import winsorised
from guiderail.rl.scaling.reward_unit import typical_return

if TYPE_CHECKING:
    from guiderail.envs import Task

NAME = re.compile(r"(?=.{1,64}$)[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)
ACTION = ("action", "actions")  # its names, unless a feature has one of them


def actions_as_rows(task: "Task", choices: Array) -> Array:
    """As the environment takes them."""
    return task.env.actions.for_environments(choices).reshape(len(choices), -1)


class Played:
    """Each feature at every step of random play, with no outliers.

    Attributes:
        features: The user's. A vector has a row for each step.
        widths: How many numbers each of them has.
        action_names: Those under which a formula finds the action.
        values: The features, and the action.
    """

    def __init__(self, task: "Task") -> None:
        rows, actions, self._episodes = list[Mapping[str, Any]](), [], list[int]()
        features_of = task.reader.functions["features"]

        def watch(step: Step) -> None:
            rows.extend(features_of(step.obs[at], step.info[at]) for at in step.active.nonzero()[0])

        for one in random_play(task.env, task.samples, watch=watch):
            actions.append(actions_as_rows(task, one.action)[one.step.active])
            self._episodes += one.step.episode[one.step.active].tolist()
        names = dict.fromkeys(name for row in rows for name in row)
        self.features = {name: _column(name, rows) for name in names}
        self.widths = {name: values[0].size for name, values in self.features.items()}
        self.action_names = [name for name in ACTION if name not in self.features]
        action = np.concatenate(actions).astype(float)
        self.values = self.features | dict.fromkeys(self.action_names, action)

    def typical_return(self, rewards: np.ndarray) -> float:
        """As the unit of the environment's own reward is measured."""
        by_episode = defaultdict[int, list[float]](list)
        for episode, reward in zip(self._episodes, rewards.tolist(), strict=True):
            by_episode[episode].append(reward)
        return typical_return(list(by_episode.values()))


def _column(name: str, rows: list[Mapping[str, Any]]) -> np.ndarray:
    if not NAME.fullmatch(name) or keyword.iskeyword(name):
        raise GuiderailError(
            f"`features`: {name!r:.60} cannot stand in a formula. Use up to 64 letters, digits, "
            "'_' and '.', and no word that Python keeps for itself"
        )
    try:
        return winsorised([row[name] for row in rows])
    except (KeyError, ValueError):
        raise irregular(name) from None


def irregular(name: str) -> GuiderailError:
    return GuiderailError(f"`features`: '{name}' is missing at some steps, or changes its length")
