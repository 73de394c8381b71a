"""The guidance stage of an arm with several `candidates`, each of which trains briefly."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from guiderail.envs import CheckedEnv
from guiderail.rl import Coaching, Scales, learn, learn_with
from guiderail.studies.gymnasium import guidance
from guiderail.studies.gymnasium.datasets import read_sample
from guiderail.studies.gymnasium.settings import Guidance
from guiderail.study import Job, Run

SEED = 2**31  # no run can have it, so the verdict rests on fresh seeds


def run(job: Job[Guidance]) -> None:
    settings, scales = job.settings.trial, read_sample(Scales, job.inputs["environment"])
    assert settings

    def mean_return(env: CheckedEnv, coaching: Coaching) -> float:
        own: dict[str, Any] = {"steps": settings.steps, "coaching": coaching}
        if settings.trainer:
            own |= {"reward_scale": scales.value}
            return float(learn_with(settings.trainer, env, seed=SEED, **own)[1]["return"].mean())
        with TemporaryDirectory() as name:
            folders = dict.fromkeys(("out", "checkpoints", "events"), Path(name))
            place = Run(seed=SEED, model=job.model, **folders)
            own |= {"settings": settings.ppo, "network": settings.network, "scales": scales}
            return float(learn(place, env, **own)[1]["return"].mean())

    def fields(get_env: Callable[[], CheckedEnv]) -> dict[str, Any]:
        return {
            "trial": lambda coaching: mean_return(get_env(), coaching(settings.guiding.strength)),
        }

    guidance.run(job, fields)
