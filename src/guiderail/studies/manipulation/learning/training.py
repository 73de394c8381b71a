"""One run of training: a stretch of noisy episodes, a noise-free test, and again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from statistics import fmean
from typing import Any

import numpy as np
import torch

from guiderail.envs.manipulation.episode import Ending, Episodes
from guiderail.rl import loop
from guiderail.rl.loop import Scalars
from guiderail.studies.manipulation.guidance.plan import Step
from guiderail.studies.manipulation.learning.control import trials
from guiderail.studies.manipulation.learning.control.episode import GuidedEpisodes, case
from guiderail.studies.manipulation.learning.control.modes import Explorer
from guiderail.studies.manipulation.learning.learner import Learner, Transition, state_of, write
from guiderail.studies.manipulation.learning.settings import Budget, Choosing, Ppo, Td3

State = dict[str, Any]


def learn(
    place: loop.RunContext, episodes: Episodes, settings: Ppo | Td3, budget: Budget
) -> tuple[Learner, list[Scalars]]:
    """The learner at the end, and a row of scalars for each test, from one before any training."""
    torch.manual_seed(place.seed)
    size = len(episodes.reset(case("check", place.seed, 0), lambda *_: 0))
    learner: Learner = import_module(settings.MODULE).make_learner(settings, size, budget.steps)
    trainer = _Trainer(place.seed, episodes, learner, settings.modes, budget)
    uncertainty = [np.ones(len(step.modes)) for step in trainer.plan_steps]
    first = {
        "learner": state_of(learner.agent),
        "uncertainty": uncertainty,
        "episodes": np.array(0),
    }
    iterations = 1 + -(-budget.steps // budget.test_every)
    last, history = loop.train(place, first, trainer.iteration, iterations)
    trainer.restore(last, budget.steps)
    return learner, history


@dataclass(frozen=True)
class _Trainer:
    seed: int
    episodes: Episodes
    learner: Learner
    choosing: Choosing
    budget: Budget

    @property
    def plan_steps(self) -> tuple[Step, ...]:
        return self.episodes.plan.steps if isinstance(self.episodes, GuidedEpisodes) else ()

    def restore(self, state: State, step: int) -> None:
        write(state_of(self.learner.agent), state["learner"])
        self.learner.resume(step)

    def iteration(self, state: State, index: int) -> tuple[State, list[Scalars]]:
        every, total = self.budget.test_every, self.budget.steps
        steps = range(max(0, index - 1) * every, min(index * every, total))
        self.restore(state, steps.start)
        rng = np.random.default_rng([self.seed, index])
        torch.manual_seed(int(rng.integers(2**63)))
        explorer = Explorer(self.choosing, [np.array(u) for u in state["uncertainty"]], rng)
        noisy = list(self._practise(steps, int(state["episodes"]), explorer))
        self.learner.policy.require_finite()
        cases = (case("check", self.seed, n) for n in range(self.budget.test_episodes))
        tested = list(trials.with_policy(self.episodes, self.learner.policy, cases))
        row = {"step": steps.stop} | self._means(tested, "")
        row |= self._means([ending for ending in noisy if ending], "training_")
        for step, chances in explorer.used_chances.items():
            row |= {f"chance/{step}/{n}": float(p) for n, p in enumerate(np.mean(chances, axis=0))}
        after = {"uncertainty": explorer.uncertainty, "episodes": state["episodes"] + len(noisy)}
        return after | {"learner": state_of(self.learner.agent)}, [row]

    def _practise(self, steps: range, number: int, explorer: Explorer) -> Iterator[Ending | None]:
        """The last episode is cut short like one that ran out of time, and has no ending."""
        episodes, learner, problem = self.episodes, self.learner, self.episodes.problem
        observation = None
        for step in steps:
            if observation is None:
                choose = partial(explorer.choose, lambda view: learner.policy.value(view), number)
                observation = episodes.reset(case("train", self.seed, number), choose)
            action = learner.explore(observation, step, explorer.rng)
            after, reward = episodes.step(action)
            ending = episodes.ending
            if ending and ending.why == "success":
                reward += learner.pay(problem.horizon - ending.steps, problem.facts.haste)
            over = bool(ending) or step == steps[-1]
            final = ending is not None and ending.why != "timeout"
            learner.learn(
                Transition(observation, action, reward, after, final, over and not final), step
            )
            observation = None if over else after
            if over:
                number += 1
                yield ending

    def _means(self, endings: Sequence[Ending], prefix: str) -> dict[str, float]:
        if not endings:
            return {}
        scores = [ending.scores(self.episodes.problem.horizon) for ending in endings]
        return {prefix + name: fmean(score[name] for score in scores) for name in scores[0]}
