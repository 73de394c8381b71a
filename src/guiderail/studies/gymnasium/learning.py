"""The train stages: PPO with a KL penalty towards the guide's prior, or the user's own trainer."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from guiderail.envs import CheckedEnv, Reader
from guiderail.io import write_table
from guiderail.rl import Prior, Scales, Table, learn, learn_with, play
from guiderail.studies.gymnasium.datasets import read_sample
from guiderail.studies.gymnasium.guidance import Advisor, read_answers
from guiderail.studies.gymnasium.settings import (
    CURVE,
    TEST,
    WEIGHTS,
    Learning,
    OwnTraining,
    Training,
)
from guiderail.studies.gymnasium.success import with_success
from guiderail.study import Job, Run


class _Later:
    """A prior is read only after a rollout, whose new descriptions are then asked about at once."""

    def __init__(self, probs: Callable[[], np.ndarray]) -> None:
        self._probs = probs

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._probs(), dtype)


def _reader(settings: Learning) -> Reader | None:
    """One for all seeds, so that they share a compiled rollout."""
    penalty = settings.penalty
    return Reader(penalty.advice.words, settings.task.actions) if penalty else None


def _prior(job: Job[Any], reader: Reader | None, run: Run) -> Prior | None:
    if not reader:
        return None
    penalty, stored = job.settings.penalty, read_answers(job.inputs["guidance"])
    advisor = Advisor(penalty.advice, job.settings.task.actions, job, run.model, stored, run.seed)

    @cache
    def shaped(description: str, ruled: int | None) -> np.ndarray:
        return penalty.shaping.probs(advisor.scores(description, ruled))  # type: ignore[no-any-return]

    def probs(description: str, ruled: int | None) -> Any:
        if advisor.puts_off(description):
            return _Later(partial(shaped, description, ruled))
        return shaped(description, ruled)

    return Prior(
        lambda observation, info: probs(*reader.read(observation, info)),
        penalty.strength,
        penalty.decay,
        Table(reader.situation, lambda row: probs(*reader.look_up(row)))
        if reader.situation
        else None,
    )


def run(job: Job[Training]) -> None:
    settings, scales = job.settings, read_sample(Scales, job.inputs["environment"])

    def train_seed(run: Run) -> None:
        policy, curve = learn(
            run,
            env,
            steps=settings.steps,
            settings=settings.ppo,
            network=settings.network,
            scales=scales,
            prior=_prior(job, reader, run),
        )
        policy.save(run.out / WEIGHTS)
        write_table(run.out / CURVE, curve)

    # A dataset from the first release is flat, whatever the observations hold.
    with CheckedEnv(settings.task.model_copy(update={"flatten": scales.flat})) as env:
        reader = _reader(settings)
        job.each_seed(train_seed)


def own(job: Job[OwnTraining]) -> None:
    settings, dataset = job.settings, job.inputs["environment"]

    def train_seed(run: Run) -> None:
        with CheckedEnv(settings.task) as env:
            choose, curve, taken = learn_with(
                settings.trainer,
                env,
                seed=run.seed,
                steps=settings.steps,
                prior=_prior(job, _reader(settings), run),
                reward_scale=read_sample(Scales, dataset).value
                * (settings.guidance_in == "reward"),
            )
            test = partial(play, choose, env, seed=run.seed, episodes=settings.episodes)
            episodes = with_success(test, settings.success, dataset)
        write_table(run.out / TEST, episodes.assign(training_steps=taken))
        write_table(run.out / CURVE, curve)

    job.each_seed(train_seed)
