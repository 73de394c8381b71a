"""Guidance inside episodes: a coach may take steps, adjust actions, and add to the reward."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from guiderail.errors import GuiderailError
from guiderail.rl.interfaces import Agent, Phase

UNHELPED = 4  # in training, no guide takes over in one episode of so many


class History(NamedTuple):
    """All that a coach knows of earlier episodes. That is why a killed run can be resumed.

    Attributes:
        progress: The share of training that is done. It is 0 in a test.
        steps: This agent's, in this copy of the environment.
        taken_over: Those of them that a guide took.
        earned: The sum of the environment's rewards for them.
        random: For all of the coach's chance in this episode.
    """

    progress: float
    steps: float
    taken_over: float
    earned: float
    random: np.random.Generator


class Coach:
    """Guides one agent through one episode. As it stands, it changes nothing.

    An agent has its `observation`, `info`, `legal` actions and last `reward`. After its last step
    it is not `active`, and is `truncated` if time ran out. A choice is the place of a named action
    or, for continuous ones, a point from -1 to 1.
    """

    def act(self, agent: Agent) -> np.ndarray | None:
        """The guide's choice for the next step, or None to leave that step to the learner.

        Args:
            agent: Before the step.
        """
        return None

    def adjust(self, agent: Agent, choice: np.ndarray) -> np.ndarray:
        """What is done in place of the learner's choice.

        Args:
            agent: Before the step.
            choice: The learner's.
        """
        return choice

    def reward(self, agent: Agent) -> float:
        """What is added to a step's reward. 1 stands for a typical return, whatever its size.

        Args:
            agent: After the step.
        """
        return 0.0

    def cuts_short(self) -> bool:
        """Whether a training episode now ends as if time had run out. It needs `takes_over`."""
        return False


class Coaching(NamedTuple):
    """A coach for each episode.

    Attributes:
        begin: Makes one, from an agent at its first step and the `History`.
        takes_over: Whether coaches may `act`. Learning curves then come from episodes without one.
        adjusts: Whether they `adjust` choices. The policy then needs its coach in the test too.
    """

    begin: Callable[[Agent, History], Coach]
    takes_over: bool = False
    adjusts: bool = False


class CoachedEnv:
    """A `CheckedEnv` with coaches. Its rewards stay the environment's own.

    After a step, `shaping` has what the coaches add for each agent, in units of a typical return.

    Args:
        env: The one to wrap.
        coaching: Makes the coaches.
        budget: The steps that this copy will take in training.
    """

    jitted = None  # coaches are plain Python

    def __init__(self, env: Any, coaching: Coaching, budget: float = np.inf) -> None:
        self._env, self._coaching, self._budget = env, coaching, budget
        self.agents: Sequence[Agent] = env.agents
        # For each agent: the copy's steps, and then the three counts of `History`.
        self.tally, self.tally_at_reset = np.zeros((2, len(self.agents), 4))
        self.may_take_over = self.spares = True  # some episodes, for a learning curve

    def __getattr__(self, name: str) -> Any:
        return getattr(self._env, name)

    @contextmanager
    def copies(self, count: int) -> Iterator[list["CoachedEnv"]]:
        """New ones, which share the budget.

        Args:
            count: How many.
        """
        with self._env.copies(count) as envs:
            yield [CoachedEnv(env, self._coaching, self._budget / count) for env in envs]

    def reset(self, phase: Phase, seed: int, episode: int, progress: float | None = None) -> None:
        """As `CheckedEnv.reset`.

        Args:
            phase: `train`, `validation` or `test`.
            seed: The run's.
            episode: Its number in the run.
            progress: The share of training that is done. By default, that of `budget`.
        """
        self._env.reset(phase, seed, episode)
        self.tally_at_reset, self.shaping_return = self.tally.copy(), 0.0
        # Which episodes go without help is fixed beforehand, so they are a fair sample.
        training = self._coaching.takes_over and phase == "train"
        spared = training and self.spares and episode % UNHELPED == 0
        self.helped, self._may_cut = self._coaching.takes_over and not spared, training
        self._begin = (lambda *_: Coach()) if spared else self._coaching.begin
        self._progress = self.tally[0, 0] / self._budget if progress is None else progress
        self._random = np.random.default_rng([self._env.seed_of(phase, seed, episode), 1])
        self._coaches: dict[int, Coach] = {}
        self._look_ahead()

    def step(self, choices: Sequence[np.ndarray] | np.ndarray) -> None:
        """As `CheckedEnv.step`. The choice of an agent that is `taken_over` is ignored.

        Args:
            choices: The learner's.
        """
        made, acting = list(choices), [at for at, a in enumerate(self.agents) if a.active]
        for at in acting:
            own, guided = made[at], self._guided[at]
            made[at] = self._coaches[at].adjust(self.agents[at], own) if guided is None else guided
            if guided is None and made[at] is not own and not self._coaching.adjusts:
                raise GuiderailError("`mechanism`: a coach that adjusts needs `adjusts=True`")
        self._env.step(made)
        self.tally[:, 0] += 1
        self.shaping = [0.0] * len(self.agents)
        for at in acting:
            agent = self.agents[at]
            self.tally[at, 1:] += 1, agent.taken_over, agent.reward
            extra = float(self._coaches[at].reward(agent))
            if not np.isfinite(extra):
                raise GuiderailError(f"`mechanism`: its coach gave a reward of {extra}")
            self.shaping[at] = extra
            self.shaping_return += extra / len(self.agents)
        if self._may_cut and all(self._coaches[at].cuts_short() for at in acting):
            self._env.cut_short()
        self._look_ahead()

    def _look_ahead(self) -> None:
        """A learner must know of a hand-over at the end of its own last step."""
        self._guided: list[np.ndarray | None] = [None] * len(self.agents)
        for at, agent in enumerate(self.agents):
            if agent.active and at not in self._coaches:
                steps, taken_over, earned = self.tally[at, 1:].tolist()
                history = History(float(self._progress), steps, taken_over, earned, self._random)
                self._coaches[at] = self._begin(agent, history)
            if agent.active and self.may_take_over:
                self._guided[at] = self._coaches[at].act(agent)
            agent.taken_over = self._guided[at] is not None
            if agent.taken_over and not self._coaching.takes_over:
                raise GuiderailError("`mechanism`: a coach that acts needs `takes_over=True`")
