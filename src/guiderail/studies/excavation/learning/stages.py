"""The train stages. Each leaves a policy in the folder of its one seed."""

from typing import Any

import jax
import pandas as pd

from guiderail.studies.excavation.drivers import networks
from guiderail.studies.excavation.drivers.policy import Policy
from guiderail.studies.excavation.drivers.policy_file import FILE
from guiderail.studies.excavation.learning import cloning, improving
from guiderail.studies.excavation.learning.course import Course, course_of
from guiderail.studies.excavation.learning.settings import Cloning, Imported, Training
from guiderail.studies.excavation.maps.dataset import read_level
from guiderail.study import Job, Run, seed_folder
from guiderail.tables import write_table


def _course(job: Job[Any], seed: int) -> Course:
    levels = {level: read_level(job.inputs["maps"], level) for level in job.settings.levels}
    return course_of(levels, job.settings.mirrored, seed)


def clone(job: Job[Cloning]) -> None:
    def train(run: Run) -> None:
        params = cloning.clone(job.settings, _course(job, run.seed), run)
        Policy(job.settings.network, params).save(run.out / FILE)

    job.each_seed(train)


def improve(job: Job[Training]) -> None:
    network = job.settings.network

    def train(run: Run) -> None:
        if "start" in job.inputs:
            params = Policy.load(job.inputs["start"] / seed_folder(run.seed) / FILE).params
        else:
            params = networks.initialiser(network)(jax.random.key(run.seed))
        params, curve = improving.improve(job.settings, _course(job, run.seed), params, run)
        Policy(network, params).save(run.out / FILE)
        write_table(run.out / "curve.csv", pd.DataFrame(curve))

    job.each_seed(train)


def take_in(job: Job[Imported]) -> None:
    Policy.load(job.files[job.settings.file]).save(job.out / FILE)
