"""The evaluate stages: each policy, and the players that learn nothing, on the same episodes."""

import shutil
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from guiderail.envs import Task
from guiderail.envs.adapters.contract import doubts
from guiderail.experiment import Arm
from guiderail.experiment.episodes import always, at_random, best_constant, play_episodes
from guiderail.experiment.policies import WEIGHTS
from guiderail.experiment.runs import RunResult
from guiderail.io.tables import labelled, read_table, write_table
from guiderail.rl.interfaces import Actor, Guidance
from guiderail.stats.speedup import steps_to
from guiderail.studies.gymnasium.jobs.inputs import arm_of, task_of
from guiderail.studies.gymnasium.jobs.marking import marking
from guiderail.studies.gymnasium.settings import ACTIONS, CURVE, TEST, Evaluation, GuideTest, Test
from guiderail.study import Fidelity, Job, Run, evaluate_each_seed, folder_for, seed_folder

DRAWN = ("step", "return", "ended", "shaped_return")
SOLVED = 0.5  # of a run's test episodes


def policies(job: Job[Evaluation]) -> None:
    settings, guiding = job.settings, job.settings.guiding
    task = task_of(job, settings.task, guiding.advice if guiding else None)

    def tested(run: Run, curve: pd.DataFrame) -> pd.DataFrame:
        from guiderail.rl.policy.actor_critic import Policy  # a user's own trainer does without JAX

        policy = Policy.load(job.inputs["train"] / seed_folder(run.seed) / WEIGHTS)
        arm, guidance = Arm(), Guidance()
        if guiding:
            arm = arm_of(job, guiding.advice, run, strength=guiding.strength)
            guidance = arm.guidance(arm.mechanism_on(task), run.seed)
        result = RunResult(task, run.seed, guidance, policy, curve, curve["step"].max())
        with marking(job, run, task, arm):
            episodes = result.test(settings.episodes, settings.greedy, settings.success)
        np.save(run.out / ACTIONS, result.first_actions(greedy=episodes["greedy"].iloc[0]))
        return episodes.assign(training_steps=result.steps)

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        folder = job.inputs["train"] / seed_folder(run.seed)
        curve = read_table(folder / CURVE)
        episodes = read_table(folder / TEST) if (folder / TEST).exists() else tested(run, curve)
        if (folder / ACTIONS).exists():
            shutil.copy(folder / ACTIONS, run.out)
        if "training_steps" not in episodes:  # the first releases did not count a trainer's
            episodes["training_steps"] = curve["step"].max()
        episodes["training_return"] = curve["return"].mean()
        if "taken_over" in curve:
            episodes["taken_over"] = curve["taken_over"].iloc[0]
        if settings.threshold is not None:
            episodes["steps_to_threshold"] = int(steps_to(settings.threshold, curve))
        of_run = partial(
            labelled, task=settings.name, backend=task.env.backend, arm=settings.arm, seed=run.seed
        )
        return {"episodes": of_run(_with_solved(episodes)), "curves": of_run(curve.filter(DRAWN))}

    evaluate_each_seed(job, test_seed, "episodes", "curves")


def _with_solved(episodes: pd.DataFrame) -> pd.DataFrame:
    """One run's episodes. If they have a `success`, each also says whether the run `solved` it."""
    if "success" not in episodes:
        return episodes
    return episodes.assign(solved=float(episodes["success"].mean() >= SOLVED))


def _played(
    job: Job[Any], task: Task, seed: int, actor: Actor, guidance: Any = None, **labels: str
) -> pd.DataFrame:
    settings = job.settings
    given = {"seed": seed, "guidance": guidance, "success": settings.success}
    episodes = play_episodes(task, actor, settings.episodes, **given)
    labels = {"arm": "", "player": "", "action": ""} | labels
    return labelled(episodes, task=settings.name, backend=task.env.backend, seed=seed, **labels)


def without_advice(job: Job[Test]) -> None:
    """Random and constant play. It also notes what is wrong with the environment."""
    settings, task = job.settings, task_of(job, job.settings.task)
    best = cache(partial(best_constant, task, settings.episodes))

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        play, action = partial(_played, job, task, run.seed), task.env.names[best()]
        random = play(at_random(task, run.seed, named=False), player="random")
        constant = play(always(task, run.seed, best()), player="constant", action=action)
        return {"yardsticks": pd.concat([random, constant])}

    evaluate_each_seed(job, test_seed, "yardsticks")
    found = pd.DataFrame({"text": [f"A fault in the environment: {d}" for d in doubts(task.env)]})
    labels = {"task": settings.name, "backend": task.env.backend, "arm": "", "finding": "contract"}
    write_table(job.out / "diagnosis.csv", labelled(found, **labels))


def _alone(job: Job[GuideTest], task: Task, run: Run) -> pd.DataFrame:
    """Where a guide has nothing to do, a random action is taken."""
    arm = arm_of(job, job.settings.advice, run)
    guidance = arm.mechanism_on(task).alone(arm.advice or {}, run.seed)
    labels = {"player": "guide", "arm": job.settings.arm}
    with marking(job, run, task, arm):
        return _played(job, task, run.seed, at_random(task, run.seed), guidance, **labels)


def guide_alone(job: Job[GuideTest]) -> None:
    task = task_of(job, job.settings.task, job.settings.advice)

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        fidelity = Fidelity.read(folder_for(job.inputs["guidance"], run.seed))
        shares = {"fidelity": fidelity.share, "constant_fidelity": fidelity.constant}
        return {"yardsticks": _alone(job, task, run).assign(**shares)}

    evaluate_each_seed(job, test_seed, "yardsticks")


def plan_alone(job: Job[GuideTest]) -> None:
    """The same play, as an arm that learns nothing."""
    task = task_of(job, job.settings.task, job.settings.advice)

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        return {"episodes": _with_solved(_alone(job, task, run).drop(columns=["player", "action"]))}

    evaluate_each_seed(job, test_seed, "episodes")
