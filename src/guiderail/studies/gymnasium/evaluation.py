"""An arm's evaluate stage. Each policy acts alone, on episodes that training never saw."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

import pandas as pd

from guiderail.envs import CheckedEnv
from guiderail.io import labelled, read_table
from guiderail.rl import Policy, evaluate
from guiderail.studies.gymnasium.advising import Guides
from guiderail.studies.gymnasium.settings import CURVE, TEST, WEIGHTS, Evaluation
from guiderail.studies.gymnasium.success import with_solved, with_success
from guiderail.studies.gymnasium.testing import with_help
from guiderail.study import Job, Run, evaluate_each_seed, seed_folder

DRAWN = ("step", "return", "shaped_return")
VALIDATION = 10  # episodes on which `greedy: auto` is decided


def run(job: Job[Evaluation]) -> None:
    settings, stack = job.settings, ExitStack()

    @cache  # seeds share what is compiled for it
    def opened(flatten: bool) -> CheckedEnv:
        return stack.enter_context(
            CheckedEnv(settings.task.model_copy(update={"flatten": flatten}))
        )

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        folder = job.inputs["train"] / seed_folder(run.seed)
        if (folder / TEST).exists():
            env, episodes = opened(settings.task.flatten), read_table(folder / TEST)
        else:
            policy = Policy.load(folder / WEIGHTS)
            env = opened(policy.architecture.scales.flat)
            guiding, dataset = settings.guiding, job.inputs["environment"]
            episodes = with_help(
                lambda own: _both_ways(
                    partial(evaluate, policy, own, seed=run.seed), settings, dataset
                ),
                env,
                Guides(job, guiding, env).for_learner(run)[1] if guiding else None,
            )
        curve = read_table(folder / CURVE)
        if "training_steps" not in episodes:  # a user's trainer has its own count
            episodes["training_steps"] = curve["step"].max()
        episodes["training_return"] = curve["return"].mean()
        if "taken_over" in curve:
            episodes["taken_over"] = curve["taken_over"].iloc[0]
        if settings.threshold is not None:
            episodes["steps_to_threshold"] = steps_to(settings.threshold, curve)
        own = partial(
            labelled, task=settings.name, backend=env.backend, arm=settings.arm, seed=run.seed
        )
        return {"episodes": own(with_solved(episodes)), "curves": own(curve.filter(DRAWN))}

    with stack:
        evaluate_each_seed(job, test_seed, "episodes", "curves")


def _both_ways(
    test: Callable[..., pd.DataFrame], settings: Evaluation, dataset: Path
) -> pd.DataFrame:
    """The episodes of the way that counts, with the returns of both beside them."""

    def played(greedy: bool) -> pd.DataFrame:
        play = partial(test, episodes=settings.episodes, greedy=greedy)
        return with_success(play, settings.success, dataset)

    def tried(greedy: bool) -> float:
        count = min(VALIDATION, settings.episodes)
        return float(test(episodes=count, greedy=greedy, phase="validation")["return"].mean())

    greedy = tried(True) > tried(False) if settings.greedy == "auto" else settings.greedy
    ways = {way: played(way) for way in (True, False)}
    return ways[greedy].assign(
        greedy=greedy, greedy_return=ways[True]["return"], sampled_return=ways[False]["return"]
    )


def steps_to(threshold: float, curve: pd.DataFrame) -> int:
    """A run that never gets there counts as its whole budget."""
    known = curve["ended" if "ended" in curve else "step"]
    return int(min([curve["step"].max(), *known[curve["return"] >= threshold]]))
