"""The evaluate stage. Each policy acts alone, on episodes that training never saw."""

from functools import partial

import pandas as pd

from guiderail.envs import CheckedEnv
from guiderail.io import labelled, read_table
from guiderail.rl import Policy, evaluate
from guiderail.studies.gymnasium.settings import Evaluation
from guiderail.study import Job, Run, evaluate_each_seed, seed_folder


def run(job: Job[Evaluation]) -> None:
    settings, task = job.settings, job.settings.task

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        folder = job.inputs["train"] / seed_folder(run.seed)
        policy, curve = (
            Policy.load(folder / "weights.safetensors"),
            read_table(folder / "curve.csv"),
        )
        with CheckedEnv(task) as env:
            episodes = evaluate(
                policy, env, seed=run.seed, episodes=settings.episodes, greedy=settings.greedy
            )
        own = partial(
            labelled, task=task.name, backend="gymnasium", arm=settings.arm, seed=run.seed
        )
        episodes = episodes.assign(training_return=curve["return"].mean())
        return {"episodes": own(episodes), "curves": own(curve)}

    evaluate_each_seed(job, test_seed, "episodes", "curves")
