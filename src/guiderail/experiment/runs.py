"""One run: an arm trained on a task with one seed, and then tested."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
import pandas as pd

from guiderail.envs import Task
from guiderail.envs.adapters.user.trainer import UserPolicy
from guiderail.envs.success import Success
from guiderail.experiment.arm import Arm
from guiderail.experiment.episodes import play_episodes
from guiderail.experiment.learners import Learner, Trained, users_actor
from guiderail.guidance.novelty import Novelty
from guiderail.guidance.students.examples import Player
from guiderail.rl.interfaces import UNGUIDED, Guidance, RunContext
from guiderail.rl.rollout import play

VALIDATION = 10  # episodes on which `greedy: auto` is decided
LEAD = 0.02  # that greedy needs there. A smaller share is not worth the risk of a rare loop.
TRIAL_SEED = 2**31  # no run can have it, so a verdict rests on fresh seeds
TRIAL_SHARE = 4  # a trial trains for one step in so many of a run's


def run_arm(task: Task, arm: Arm, learner: Learner, seed: int | RunContext = 0) -> "RunResult":
    """Train one arm on one task. `guiderail.run` and every job of the pipeline come here.

    Args:
        seed: A number or, for a run that resumes after a kill, a `guiderail.study.Run`, which
            also has a folder for its checkpoints.
    """
    with _scratch_run(seed) if isinstance(seed, int) else nullcontext(seed) as run:
        guidance = Novelty(task, arm.novelty) if arm.novelty else UNGUIDED
        if arm.guide != "none":
            brief = replace(learner, steps=-(-learner.steps // TRIAL_SHARE))  # type: ignore[type-var]
            mechanism = arm.mechanism_on(task, **trials(task, arm, brief))
            guidance = arm.guidance(mechanism, run.seed)
        return RunResult(task, run.seed, guidance, *learner.train(task, guidance, run))


def trials(task: Task, arm: Arm, brief: Learner) -> dict[str, Any]:
    """The fields of a `Problem` by which a mechanism may train while it gets its advice."""

    def trained(guidance: Guidance) -> Trained:
        with _scratch_run(TRIAL_SEED) as run:
            return brief.train(task, guidance, run)

    def trial(guidance: Callable[[float], Guidance]) -> float:
        return float(trained(guidance(arm.weight)).curve["return"].mean())

    def practice(guidance: Guidance) -> Player:
        if isinstance(policy := trained(guidance).policy, UserPolicy):
            return Player(users_actor(policy, task.env), copies=1)
        return Player(policy.actor(task.env.agents, TRIAL_SEED, greedy=False))

    return {"gamma": brief.gamma, "trial": trial, "practice": practice}


@contextmanager
def _scratch_run(seed: int) -> Iterator[RunContext]:
    with TemporaryDirectory() as folder:
        yield SimpleNamespace(seed=seed, checkpoints=Path(folder), events=Path(folder, "events"))


@dataclass(frozen=True)
class RunResult:
    """What `run_arm` gives.

    Attributes:
        task: As it was given.
        seed: The run's.
        guidance: What it trained with.
        policy: A `guiderail.rl.Policy`, or the function that a user's trainer gave.
        curve: The `return` at each `step` of training, and the step by which that point's episodes
            had `ended`. It may also have the `shaped_return`, and the share that was `taken_over`.
        steps: Those that training really took.
    """

    task: Task
    seed: int
    guidance: Guidance
    policy: Any
    curve: pd.DataFrame
    steps: int

    def test(
        self, episodes: int = 20, greedy: bool | Literal["auto"] = "auto", success: Success = None
    ) -> pd.DataFrame:
        """A row for each of some episodes that training never saw. Every arm gets the same ones.

        The policy acts alone, unless it only corrects skills. If a guide can take over, the return
        with its help is `helped_return`. The arguments are as the keys of `guiderail.run`.
        """
        test = partial(self._test, episodes=episodes, greedy=greedy, success=success)
        if self.guidance.overrides("adjust"):
            return test(self.guidance)
        if self.guidance.overrides("act"):
            return test(None).assign(helped_return=test(self.guidance)["return"])
        return test(None)

    def first_actions(self, *, greedy: bool) -> np.ndarray:
        """Those of the test's first episode, from which a film can be made."""
        guidance, env = self.guidance if self.guidance.overrides("adjust") else None, self.task.env
        if isinstance(self.policy, UserPolicy):
            actor = users_actor(self.policy, env)
        else:
            actor = self.policy.actor(env.agents, self.seed, greedy=greedy)
        with env.batch(1, "test", self.seed) as envs:
            steps = play(envs, actor, guidance, seed=self.seed, episodes=1)
            return np.array([one.played if guidance else one.action for one in steps])

    def _test(
        self, guidance: Guidance | None, episodes: int, greedy: bool | str, success: Success
    ) -> pd.DataFrame:
        """The episodes of the way that counts, with the returns of both ways beside them."""
        task, env = self.task, self.task.env
        test = partial(play_episodes, task, guidance=guidance, seed=self.seed, success=success)
        if isinstance(self.policy, UserPolicy):
            return test(users_actor(self.policy, env), episodes, copies=1)
        actor = partial(self.policy.actor, env.agents, self.seed)

        def tried(greedy: bool) -> float:
            trial = test(actor(greedy=greedy), min(VALIDATION, episodes), phase="validation")
            return float(trial["return"].mean())

        chosen = bool(greedy)
        if greedy == "auto":
            drawing = tried(False)
            chosen = tried(True) > drawing + LEAD * abs(drawing)
        ways = {way: test(actor(greedy=way), episodes) for way in (True, False)}
        returns = {"greedy_return": ways[True]["return"], "sampled_return": ways[False]["return"]}
        return ways[chosen].assign(greedy=chosen, **returns)
