"""An episode under a plan, and the cases that episodes are played on."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from guiderail.envs.manipulation.backends.scene import Scene
from guiderail.envs.manipulation.episode import ACTIONS, Choose, Ending, Episodes, failure
from guiderail.envs.manipulation.geometry import Array, length
from guiderail.envs.manipulation.tasks import Problem
from guiderail.studies.manipulation.guidance.plan import Pick, Plan, Transport
from guiderail.studies.manipulation.learning.control.follower import Cue, Follower

RESIDUAL = 0.5  # of the base command's range
BOX_PICKED = 5
WRIST = np.array([0.0808, 0, -0.22])  # in the tool's frame
REACH = 0.066, 0.719  # of the wrist, from the shoulder
PURPOSES = ("test", "train", "check", "demonstrate")


def case(purpose: Literal["test", "train", "check", "demonstrate"], seed: int, episode: int) -> int:
    """A scene's seed. Every arm is tested on the same cases, which no training meets."""
    noise = np.random.SeedSequence([seed, episode]).generate_state(1)[0] >> 3
    return int(noise) * len(PURPOSES) + PURPOSES.index(purpose)


class GuidedEpisodes(Episodes):
    """An action corrects the base controller's command or, given one, its clone's."""

    def __init__(
        self,
        problem: Problem,
        scene: Scene,
        plan: Plan,
        clone: Callable[[Array], Array] | None = None,
    ) -> None:
        super().__init__(problem, scene)
        self.plan, self._clone = plan, clone
        self.cue: Cue | None = None
        self._follower = Follower(problem, scene.stand_off)

    @property
    def now(self) -> Cue:
        assert self.cue
        return self.cue

    def alone(self) -> Array:
        """The action that adds nothing. The controller itself then times the gripper."""
        return np.array([0] * (ACTIONS - 1) + [0 if self._clone else self.now.scripted])

    def clone_input(self, cue: Cue) -> Array:
        parts = [*self._hand(), *self._things(), *cue.goal, _phase(cue)]
        return np.concatenate(parts, dtype=np.float32)

    def _begin(self, choose: Choose | None) -> Array:
        self._choose, self.picked = choose or (lambda *_: 0), False
        self.modes: tuple[str, ...] = ()
        return self._settle(self._start_step())

    def _failure(self) -> str | None:
        task, cue = self.problem.task, self.now
        why = failure(task, self.sight, carrying=isinstance(cue.aim.step, Transport))
        if why or task != "put_box":
            return why
        reach = length(cue.goal.point(WRIST) - self.scene.shoulder)
        return None if REACH[0] <= reach <= REACH[1] else "unreachable"

    def _ending(self, why: str) -> Ending:
        return Ending(why, len(self.commands), self.picked, self.modes)

    def _start_step(self) -> Cue:
        at = len(self.modes)
        step = self.plan.steps[at]
        cues = [self._follower.begin(step, mode, self.sight) for mode in step.modes]
        cue = cues[self._choose(at, [self._view(cue)[0] for cue in cues]) if cues[1:] else 0]
        self.modes += (cue.aim.mode.name,)
        return cue

    def _command(self, action: Array) -> Array:
        command = self._base + action * (1 if self._clone else RESIDUAL)
        command[-1] = self.now.forced or self._base[-1] + action[-1]
        return command

    def _take_in(self) -> tuple[Array, float]:
        before = self.now
        if before.done and len(self.modes) < len(self.plan.steps):
            cue = self._start_step()
        else:
            cue = self._follower.follow(before.aim, self.sight, before.gate)
        just_picked = cue.done and not self.picked
        self.picked = self.picked or cue.done
        bonus = BOX_PICKED * (just_picked and self.problem.task == "put_box")
        return self._settle(cue), cue.reward + bonus

    def _settle(self, cue: Cue) -> Array:
        self.cue, (observation, self._base) = cue, self._view(cue)
        return observation

    def _view(self, cue: Cue) -> tuple[Array, Array]:
        """The observation, and the command for an action of zero."""
        base = self._clone(self.clone_input(cue)) if self._clone else np.append(cue.motion, 0)
        base[-1] = cue.forced or base[-1]
        parts = [*self._hand(), self.sight.speeds, *cue.goal, _phase(cue), base, *self._things()]
        return np.concatenate(parts, dtype=np.float32), base


def _phase(cue: Cue) -> tuple[float, float]:
    return (0, 1) if isinstance(cue.aim.step, Pick) else (1, 0)
