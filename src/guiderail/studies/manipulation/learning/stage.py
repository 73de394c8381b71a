"""The train stage. A run with no usable plan writes only why."""

import pandas as pd

from guiderail.io import write_table
from guiderail.studies.manipulation.learning import training
from guiderail.studies.manipulation.learning.inputs import episodes_for, explain
from guiderail.studies.manipulation.learning.learner import without_denormals
from guiderail.studies.manipulation.settings import Training
from guiderail.study import Job, Run


@without_denormals()
def train(job: Job[Training]) -> None:
    settings, plans, imitation = job.settings, job.inputs.get("plans"), job.inputs.get("clone")

    def learn(run: Run) -> None:
        episodes = episodes_for(settings.problem, run.seed, plans, imitation, settings.dense)
        if isinstance(episodes, str):
            return explain(run, episodes)
        learner, history = training.learn(run, episodes, settings.learner, settings.budget)
        learner.policy.save(run.out)
        return write_table(run.out / "curve.csv", pd.DataFrame(history))

    job.each_seed(learn)
