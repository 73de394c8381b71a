"""A round of play in several worlds, which can be taken up again after a kill."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from guiderail.studies.gymnasium.guides import Case
from guiderail.studies.gymnasium.world import World


class Bookmark(NamedTuple):
    """An environment cannot be saved. Its episode's seed and choices bring it back."""

    episodes: Int[np.ndarray, "worlds"]
    lengths: Int[np.ndarray, "worlds"]
    choices: np.ndarray  # of one world after another


class Round(NamedTuple):
    """Time comes first, and then worlds."""

    inputs: Any
    legal: Any
    choice: Any
    after: Any  # the inputs that the step led to, before any reset
    reward: Any
    terminated: Any
    truncated: Any


class Played(NamedTuple):
    round: Round
    cases: list[Case]  # of each step in turn, if there is a guide
    returns: list[float]  # of the episodes that ended


class Worlds:
    def __init__(self, worlds: Sequence[World], seed: int) -> None:
        self._worlds, self._seed = worlds, seed
        self._episodes = list(range(len(worlds)))
        self._choices: list[list[np.ndarray]] = [[] for _ in worlds]

    @property
    def bookmark(self) -> Bookmark:
        choices = np.array([choice for own in self._choices for choice in own])
        return Bookmark(np.array(self._episodes), np.array([*map(len, self._choices)]), choices)

    def go_to(self, bookmark: Bookmark) -> None:
        parts = np.split(bookmark.choices, np.cumsum(bookmark.lengths)[:-1])
        for at, (episode, choices) in enumerate(zip(bookmark.episodes, parts, strict=True)):
            self._begin(at, int(episode))
            for choice in choices:
                # Only an environment with chance that ignores its seed can end sooner this time.
                if any(self._step(at, choice)[1:]):
                    self._begin(at, int(episode))
                    break

    def _begin(self, at: int, episode: int) -> None:
        self._episodes[at], self._choices[at] = episode, []
        self._worlds[at].reset("train", self._seed, episode)

    def _step(self, at: int, choice: np.ndarray) -> tuple[float, bool, bool]:
        self._choices[at].append(choice)
        return self._worlds[at].step(choice)

    def play(
        self,
        act: Callable[[Sequence[World], np.ndarray], np.ndarray],
        noise: np.ndarray,
        read: Callable[[Any], Case] | None,
    ) -> Played:
        """As many steps as `noise` has rows."""
        rows, cases, returns = [], [], []
        for drawn in noise:
            for at, choice in enumerate(act(self._worlds, drawn)):
                world = self._worlds[at]
                if read:
                    cases.append(read(world.observation))
                before = world.inputs, world.legal
                reward, terminated, truncated = self._step(at, choice)
                rows.append((*before, choice, world.inputs, reward, terminated, truncated))
                if terminated or truncated:
                    returns.append(world.gained)
                    self._begin(at, self._episodes[at] + len(self._worlds))
        columns = (np.array(column) for column in zip(*rows, strict=True))
        shaped = (column.reshape(*noise.shape[:2], *column.shape[1:]) for column in columns)
        return Played(Round(*shaped), cases, returns)
