"""The stages that demonstrate and clone. A run with no usable plan writes only why."""

import pandas as pd
import safetensors.numpy

from guiderail.io import write_table
from guiderail.studies.manipulation.learning import cloning
from guiderail.studies.manipulation.learning.control.episode import GuidedEpisodes
from guiderail.studies.manipulation.learning.inputs import NOTHING_TO_CLONE, episodes_for, explain
from guiderail.studies.manipulation.learning.learner import without_denormals
from guiderail.studies.manipulation.settings import Cloning, Demonstrating
from guiderail.study import Job, Run, folder_for

DEMONSTRATIONS = "demonstrations.safetensors"


def demonstrate(job: Job[Demonstrating]) -> None:
    def record(run: Run) -> None:
        episodes = episodes_for(job.settings.problem, run.seed, job.inputs["plans"])
        if not isinstance(episodes, GuidedEpisodes):
            explain(run, str(episodes))
        elif shown := cloning.demonstrate(episodes, run.seed, job.settings.episodes):
            safetensors.numpy.save_file(shown._asdict(), run.out / DEMONSTRATIONS, {"format": "1"})
        else:
            explain(run, NOTHING_TO_CLONE)

    job.each_seed(record)


@without_denormals()
def clone(job: Job[Cloning]) -> None:
    def imitate(run: Run) -> None:
        path = folder_for(job.inputs["demonstrations"], run.seed) / DEMONSTRATIONS
        if not path.exists():
            return explain(run, "there are no demonstrations")
        shown = cloning.Demonstrations(**safetensors.numpy.load_file(path))
        policy, history = cloning.imitate(run, shown, job.settings.clone)
        policy.require_finite()
        policy.save(run.out)
        return write_table(run.out / "curve.csv", pd.DataFrame(history))

    job.each_seed(imitate)
