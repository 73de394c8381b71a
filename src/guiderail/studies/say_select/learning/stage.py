"""The train stage."""

from functools import partial

import jax
import numpy as np
import pandas as pd
import safetensors.numpy

from guiderail.envs.say_select.convention import BALLS, CHOICES
from guiderail.guidance import PriorSmoothing
from guiderail.io import write_table
from guiderail.rl import loop
from guiderail.rl.loop import Scalars
from guiderail.studies.say_select.guidance.prior_file import Prior, read_prior
from guiderail.studies.say_select.learning import learner
from guiderail.studies.say_select.learning.learner import Progress
from guiderail.studies.say_select.settings import Training
from guiderail.study import Job, Run, folder_for

ITERATION_EPISODES = 2000  # between chances to save
WEIGHTS_FORMAT = "1"


def run(job: Job[Training]) -> None:
    job.each_seed(partial(_train_seed, job))


def prior_bonus(prior: Prior, shaping: PriorSmoothing, strength: float) -> np.ndarray:
    """Lambda times the log prior, for each of the listener's situations.

    The bonus for a choice is at most `strength * -log(floor)`. It must stay below 1, the loss
    from a bad ball, or a guide that is certain would keep the listener from ever quitting.
    """
    bonus = strength * np.log(shaping.probs(np.array(prior)))
    return np.tile(bonus, (len(CHOICES), 1)).astype(np.float32)


def train(
    run: loop.RunContext, settings: Training, bonus: np.ndarray
) -> tuple[Progress, list[Scalars]]:
    start, key = jax.random.split(jax.random.key(run.seed))
    ends = [*range(settings.test_every, settings.episodes, settings.test_every), settings.episodes]
    tests_each = max(1, ITERATION_EPISODES // settings.test_every)

    def iteration(progress: Progress, index: int) -> tuple[Progress, list[Scalars]]:
        steps = ends[index * tests_each : (index + 1) * tests_each]
        tests = []
        for end in steps:
            episodes = (end - 1) % settings.test_every + 1
            progress, test = learner.train_and_test(
                progress, key, bonus, settings.learner, episodes
            )
            tests.append(test)
        return progress, [
            {"step": step, "score": round(score, 6), "agreement": round(agreement, 6)}
            for step, (score, agreement) in zip(steps, np.array(tests).tolist(), strict=True)
        ]

    return loop.train(
        run, learner.init(start, settings.learner), iteration, -(-len(ends) // tests_each)
    )


def _train_seed(job: Job[Training], run: Run) -> None:
    bonus = np.zeros((len(CHOICES) * BALLS, len(CHOICES)), np.float32)
    if job.settings.shaping:
        path = folder_for(job.inputs["prior"], run.seed) / "prior.csv"
        bonus = prior_bonus(read_prior(path), job.settings.shaping, job.settings.strength)
    progress, history = train(run, job.settings, bonus)
    weights = {"table": np.asarray(progress.best), "bonus": bonus}
    file = safetensors.numpy.save(weights, {"format": WEIGHTS_FORMAT})
    (run.out / "weights.safetensors").write_bytes(file)
    write_table(run.out / "curve.csv", pd.DataFrame(history))
