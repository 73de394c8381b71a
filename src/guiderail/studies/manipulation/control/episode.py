"""An episode as a learner meets it: observations in, actions out, with a plan or without."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from guiderail.studies.manipulation.backends.scene import Scene
from guiderail.studies.manipulation.control.dense import dense_reward
from guiderail.studies.manipulation.control.follower import Cue, Follower
from guiderail.studies.manipulation.control.outcomes import failure
from guiderail.studies.manipulation.geometry import Array
from guiderail.studies.manipulation.plans.plan import Pick, Plan
from guiderail.studies.manipulation.tasks import Problem

ACTIONS = 7
RESIDUAL = 0.5  # of the base command's range
PENALTY, BOX_PICKED = 10, 5
PURPOSES = ("test", "train", "check", "demonstrate")

Choose = Callable[[int, Sequence[Array]], int]  # a mode, from a step and what each mode would show


def case(purpose: Literal["test", "train", "check", "demonstrate"], seed: int, episode: int) -> int:
    """A scene's seed. Every arm is tested on the same cases, which no training meets."""
    drawn = np.random.SeedSequence([seed, episode]).generate_state(1)[0] >> 3
    return int(drawn) * len(PURPOSES) + PURPOSES.index(purpose)


class Ending(NamedTuple):
    why: str  # success, timeout, or a kind of failure
    steps: int
    picked: bool | None  # None without a plan
    modes: tuple[str, ...]

    def scores(self, horizon: int) -> dict[str, float]:
        """A failure counts as the whole horizon: crashing early must not look quick."""
        won = self.why == "success"
        return {"success": int(won), "steps": self.steps if won else horizon}


class Episodes:
    """With no plan: an action is the command, and the reward is dense or comes at success alone."""

    def __init__(self, problem: Problem, scene: Scene, dense: bool = False) -> None:
        self.problem, self.scene, self._dense = problem, scene, dense
        self._oriented = [thing.oriented for thing in problem.facts.things.values()]
        self.cue: Cue | None = None

    def reset(self, case: int, choose: Choose) -> Array:
        self.sight = self._first = self.scene.reset(case)
        self.commands: list[Array] = []
        self.ending: Ending | None = None
        self.picked: bool | None = None
        self.modes: tuple[str, ...] = ()
        return self._begin(choose)

    def step(self, action: Array) -> tuple[Array, float]:
        """The next observation, and all of the reward but the pay for success. Sets `ending`."""
        self.commands.append(self._command(action))
        self.sight = sight = self.scene.step(self.commands[-1])
        observation, reward = self._take_in()
        why = failure(self.problem.task, sight, self.cue, self.scene.shoulder)
        reward += sight.paid - PENALTY * bool(why)
        late = len(self.commands) == self.problem.horizon
        if why := why or (sight.success and "success") or (late and "timeout") or None:
            self.ending = Ending(why, len(self.commands), self.picked, self.modes)
        return observation, reward

    def _begin(self, choose: Choose) -> Array:
        return self._take_in()[0]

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

    def _begin(self, choose: Choose) -> Array:
        self._choose, self.picked = choose, False
        return self._settle(self._start_step())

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
