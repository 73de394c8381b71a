"""The evaluate stage. Each policy acts alone, on episodes that training never saw."""

import numpy as np
import pandas as pd

from guiderail.studies.gymnasium import policy
from guiderail.studies.gymnasium.settings import Evaluation
from guiderail.studies.gymnasium.world import World, task_name
from guiderail.study import Job, Run, seed_folder
from guiderail.tables import join_tables, read_table, write_table

TABLES = ("episodes.csv", "curves.csv")


def run(job: Job[Evaluation]) -> None:
    settings = job.settings

    def test_seed(run: Run) -> None:
        folder = job.inputs["train"] / seed_folder(run.seed)
        shape, params = policy.load(folder)
        act, curve, rows = policy.actor(shape), read_table(folder / "curve.csv"), []
        with World(settings.task) as world:
            for episode in range(settings.episodes):
                world.reset("test", run.seed, episode)
                random, over = np.random.default_rng([run.seed, episode]), False
                while not over:
                    noise = policy.draw_noise(shape, random, 1) * (not settings.greedy)
                    over = any(world.step(act(params, [world], noise)[0])[1:])
                rows.append({"episode": episode, "return": world.gained, "steps": world.steps})
        episodes = pd.DataFrame(rows).assign(training_return=curve["return"].mean())
        names = {"task": task_name(settings.task), "backend": "gymnasium", "arm": settings.arm}
        for name, table in zip(TABLES, (episodes, curve), strict=True):
            write_table(run.out / name, pd.DataFrame(names | {"seed": run.seed} | dict(table)))

    job.each_seed(test_seed)
    join_tables(job.out, [job.out / seed_folder(seed) for seed in settings.seeds], TABLES)
