"""The evaluate stage: each run's best tables play every layout greedily."""

import jax
import numpy as np
import pandas as pd
import safetensors.numpy

from guiderail.envs.say_select import rules
from guiderail.envs.say_select.convention import INTUITIVE, SITUATIONS
from guiderail.io import read_table, write_table
from guiderail.studies.say_select.learning import learner
from guiderail.studies.say_select.settings import Evaluation
from guiderail.study import Job, seed_folder


def run(job: Job[Evaluation]) -> None:
    play = jax.jit(learner.greedy_games)
    tables: dict[str, list[pd.DataFrame]] = {"episodes": [], "policy": [], "curves": []}
    for seed in job.settings.seeds:
        folder = job.inputs["train"] / seed_folder(seed)
        weights = safetensors.numpy.load_file(folder / "weights.safetensors")
        rewards, choices = map(np.asarray, play(weights["table"], weights["bonus"]))
        picked, said = zip(*SITUATIONS, strict=True)
        columns = {
            "episodes": {
                "episode": range(len(rewards)),
                "score": rewards / rules.GOOD_BALLS,
                "intuitive": int(choices.tolist() == INTUITIVE),
            },
            "policy": {"picked": picked, "said": said, "choice": choices, "asked": INTUITIVE},
            "curves": dict(read_table(folder / "curve.csv")),
        }
        run = {"task": "say_select", "backend": "jax", "arm": job.settings.arm, "seed": seed}
        for name, table in columns.items():
            tables[name].append(pd.DataFrame(run | table))
    for name, parts in tables.items():
        write_table(job.out / f"{name}.csv", pd.concat(parts))
