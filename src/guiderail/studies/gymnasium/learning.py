"""The train stage: PPO, with a KL penalty for straying from the guide's prior."""

from contextlib import ExitStack
from functools import cache, partial

import numpy as np

from guiderail.envs import CheckedEnv, Reader
from guiderail.io import write_table
from guiderail.rl import Prior, Scales, learn
from guiderail.studies.gymnasium.datasets import read_sample
from guiderail.studies.gymnasium.guidance import Advisor, read_answers
from guiderail.studies.gymnasium.settings import Training
from guiderail.study import Job, Run


def run(job: Job[Training]) -> None:
    job.each_seed(partial(_train_seed, job))


def _prior(job: Job[Training], run: Run) -> Prior | None:
    if not (penalty := job.settings.penalty):
        return None
    actions, answers = job.settings.task.actions, read_answers(job.inputs["guidance"])
    reader = Reader(penalty.advice.words, actions)
    advisor = Advisor(penalty.advice, actions, job.files, run.model, answers)

    @cache
    def probs(description: str, ruled: int | None) -> np.ndarray:
        return penalty.shaping.probs(advisor.scores(description, ruled, run.seed))

    return Prior(
        lambda seen: probs(reader.describe(seen), reader.rule(seen)),
        penalty.strength,
        penalty.decay,
    )


def _train_seed(job: Job[Training], run: Run) -> None:
    settings, prior = job.settings, _prior(job, run)
    with ExitStack() as stack:
        policy, curve = learn(
            run,
            [stack.enter_context(CheckedEnv(settings.task)) for _ in range(settings.ppo.num_envs)],
            steps=settings.steps,
            settings=settings.ppo,
            network=settings.network,
            scales=read_sample(Scales, job.inputs["environment"]),
            prior=prior,
        )
    policy.save(run.out / "weights.safetensors")
    write_table(run.out / "curve.csv", curve)
