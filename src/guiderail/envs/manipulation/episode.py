"""An episode as a learner meets it: observations in, and commands for the tool out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from guiderail.envs.manipulation.backends.scene import Scene, Sight
from guiderail.envs.manipulation.dense import dense_reward
from guiderail.envs.manipulation.geometry import Array, Z
from guiderail.envs.manipulation.tasks import Problem

ACTIONS = 7
PENALTY = 10
UPRIGHT = 0.707  # the cosine of the lean at which a box has tipped

Choose = Callable[[int, Sequence[Array]], int]  # a mode, from a step and what each mode would show


class Ending(NamedTuple):
    why: str  # success, timeout, or a kind of failure
    steps: int
    picked: bool | None = None  # None without a plan
    modes: tuple[str, ...] = ()  # of the plan's steps

    def scores(self, horizon: int) -> dict[str, float]:
        """A failure counts as the whole horizon: crashing early must not look quick."""
        won = self.why == "success"
        return {"success": int(won), "steps": self.steps if won else horizon}


def failure(task: str, sight: Sight, *, carrying: bool) -> str | None:
    """How an episode has gone wrong, if it has. Only the tasks with furniture have their own ways.

    `carrying` says that the object has been picked, and should be held.
    """
    if sight.unreachable:
        return "unreachable"
    if task == "open_drawer":
        if carrying:
            return None if sight.held else "lost_handle"
        return "collision" if sight.collided else None
    if task == "put_box":
        if sight.collided:
            return "collision"
        if sight.things["box"].axis(Z)[2] < UPRIGHT:
            return "tipped"
    return None


class Episodes:
    """An action is the command, and the reward is dense or comes at success alone."""

    def __init__(self, problem: Problem, scene: Scene, dense: bool = False) -> None:
        self.problem, self.scene, self._dense = problem, scene, dense
        self._oriented = [thing.oriented for thing in problem.facts.things.values()]

    def reset(self, case: int, choose: Choose | None = None) -> Array:
        """`choose` is for a subclass that follows a plan. By default that takes its first modes."""
        self.sight = self._first = self.scene.reset(case)
        self.commands: list[Array] = []
        self.ending: Ending | None = None
        return self._begin(choose)

    def step(self, action: Array) -> tuple[Array, float]:
        """The next observation, and all of the reward but the pay for success. Sets `ending`."""
        self.commands.append(self._command(action))
        self.sight = sight = self.scene.step(self.commands[-1])
        observation, reward = self._take_in()
        why = self._failure()
        reward += sight.paid - PENALTY * bool(why)
        truncated = len(self.commands) == self.problem.horizon
        if why := why or (sight.success and "success") or (truncated and "timeout") or None:
            self.ending = self._ending(why)
        return observation, reward

    def _begin(self, choose: Choose | None) -> Array:
        return self._take_in()[0]

    def _failure(self) -> str | None:
        return failure(self.problem.task, self.sight, carrying=self.sight.held)

    def _ending(self, why: str) -> Ending:
        return Ending(why, len(self.commands))

    def _command(self, action: Array) -> Array:
        return action.clip(-1, 1)

    def _take_in(self) -> tuple[Array, float]:
        """As in ManiSkill's own state, it sees whether it holds, and the gaps still to close."""
        sight = self.sight
        gaps = np.diff([sight.tool.p, *(pose.p for pose in sight.things.values())], axis=0)
        parts = [*self._hand(), sight.speeds, *self._things(), [sight.held], *gaps]
        reward = dense_reward(self.problem.task, sight, self._first) if self._dense else 0
        return np.concatenate(parts, dtype=np.float32), reward

    def _hand(self) -> list[Sequence[float] | Array]:
        return [*self.sight.tool, self.sight.gripper]

    def _things(self) -> list[Sequence[float] | Array]:
        poses = zip(self.sight.things.values(), self._oriented, strict=True)
        return [part for pose, oriented in poses for part in pose[: 1 + oriented]]
