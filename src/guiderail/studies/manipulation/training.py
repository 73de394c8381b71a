"""The stages that demonstrate, clone and train. A run with no usable plan writes only why."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd
import safetensors.numpy
import torch

from guiderail.studies.manipulation.control.episode import GuidedEpisodes
from guiderail.studies.manipulation.inputs import NOTHING_TO_CLONE, episodes_for
from guiderail.studies.manipulation.learning import cloning, course
from guiderail.studies.manipulation.settings import Cloning, Demonstrating, Training
from guiderail.study import Job, Run, folder_for
from guiderail.tables import write_table

DEMONSTRATIONS = "demonstrations.safetensors"


def demonstrate(job: Job[Demonstrating]) -> None:
    def record(run: Run) -> None:
        episodes = episodes_for(job.settings.problem, run.seed, job.inputs["plans"])
        if not isinstance(episodes, GuidedEpisodes):
            _explain(run, str(episodes))
        elif shown := cloning.demonstrate(episodes, run.seed, job.settings.episodes):
            safetensors.numpy.save_file(shown._asdict(), run.out / DEMONSTRATIONS, {"format": "1"})
        else:
            _explain(run, NOTHING_TO_CLONE)

    job.each_seed(record)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Adam's moments decay to where a processor is very slow. This changes all float arithmetic."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_denormals()
def clone(job: Job[Cloning]) -> None:
    def imitate(run: Run) -> None:
        path = folder_for(job.inputs["demonstrations"], run.seed) / DEMONSTRATIONS
        if not path.exists():
            return _explain(run, "there are no demonstrations")
        shown = cloning.Demonstrations(**safetensors.numpy.load_file(path))
        policy, history = cloning.imitate(run, shown, job.settings.clone)
        policy.require_finite()
        policy.save(run.out)
        return write_table(run.out / "curve.csv", pd.DataFrame(history))

    job.each_seed(imitate)


@_without_denormals()
def train(job: Job[Training]) -> None:
    settings, plans, imitation = job.settings, job.inputs.get("plans"), job.inputs.get("clone")

    def learn(run: Run) -> None:
        episodes = episodes_for(settings.problem, run.seed, plans, imitation, settings.dense)
        if isinstance(episodes, str):
            return _explain(run, episodes)
        learner, history = course.learn(run, episodes, settings.learner, settings.budget)
        learner.policy.save(run.out)
        return write_table(run.out / "curve.csv", pd.DataFrame(history))

    job.each_seed(learn)


def _explain(run: Run, why: str) -> None:
    (run.out / "nothing.txt").write_text(f"{why}\n", "utf-8")
