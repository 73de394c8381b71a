"""Rollouts in environments that run on the host, which can be taken up again after a kill."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float, Int


class HostEnv(Protocol):
    """An environment as the standard learner sees it. `guiderail.envs.CheckedEnv` is one."""

    observation: Any
    inputs: Float[np.ndarray, "inputs"]  # the observation, flat
    legal: Bool[np.ndarray, "actions"]
    steps: int  # of this episode
    episode_return: float
    num_actions: int
    points: Float[np.ndarray, "actions size"] | None  # the named actions, if they are continuous

    def reset(self, phase: Literal["train", "test"], seed: int, episode: int) -> None: ...

    def step(self, action: np.ndarray) -> tuple[float, bool, bool]:
        """The reward, and whether the episode terminated or was truncated."""


class Bookmark(NamedTuple):
    """An environment cannot be saved. Its episode's seed and actions bring it back."""

    episodes: Int[np.ndarray, "envs"]
    lengths: Int[np.ndarray, "envs"]
    choices: np.ndarray  # the actions of one environment after another


class Rollout(NamedTuple):
    """Time comes first, and then environments."""

    inputs: Any
    legal: Any
    action: Any
    next_inputs: Any  # before any reset
    reward: Any
    terminated: Any
    truncated: Any


class Collected(NamedTuple):
    rollout: Rollout
    notes: list[Any]  # of each step in turn, if any were asked for
    returns: list[float]  # of the episodes that ended


class Collector:
    def __init__(self, envs: Sequence[HostEnv], seed: int) -> None:
        self._envs, self._seed = envs, seed
        self._episodes = list(range(len(envs)))
        self._actions: list[list[np.ndarray]] = [[] for _ in envs]

    @property
    def bookmark(self) -> Bookmark:
        actions = np.array([action for own in self._actions for action in own])
        return Bookmark(np.array(self._episodes), np.array([*map(len, self._actions)]), actions)

    def go_to(self, bookmark: Bookmark) -> None:
        parts = np.split(bookmark.choices, np.cumsum(bookmark.lengths)[:-1])
        for at, (episode, actions) in enumerate(zip(bookmark.episodes, parts, strict=True)):
            self._reset(at, int(episode))
            for action in actions:
                # Only a stochastic environment that ignores its seed can end sooner this time.
                if any(self._step(at, action)[1:]):
                    self._reset(at, int(episode))
                    break

    def _reset(self, at: int, episode: int) -> None:
        self._episodes[at], self._actions[at] = episode, []
        self._envs[at].reset("train", self._seed, episode)

    def _step(self, at: int, action: np.ndarray) -> tuple[float, bool, bool]:
        self._actions[at].append(action)
        return self._envs[at].step(action)

    def collect(
        self,
        act: Callable[[Sequence[HostEnv], np.ndarray], np.ndarray],
        noise: np.ndarray,
        note: Callable[[Any], Any] | None,
    ) -> Collected:
        """As many steps as `noise` has rows. `note` is given each observation."""
        rows, notes, returns = [], [], []
        for drawn in noise:
            for at, action in enumerate(act(self._envs, drawn)):
                env = self._envs[at]
                if note:
                    notes.append(note(env.observation))
                before = env.inputs, env.legal
                reward, terminated, truncated = self._step(at, action)
                rows.append((*before, action, env.inputs, reward, terminated, truncated))
                if terminated or truncated:
                    returns.append(env.episode_return)
                    self._reset(at, self._episodes[at] + len(self._envs))
        columns = (np.array(column) for column in zip(*rows, strict=True))
        shaped = (column.reshape(*noise.shape[:2], *column.shape[1:]) for column in columns)
        return Collected(Rollout(*shaped), notes, returns)
