"""The evaluate stage of the pilots that learn nothing."""

import pandas as pd

from guiderail.studies.wildfire import pilots
from guiderail.studies.wildfire.labels import HELP_OFF, RANDOM_PILOT, SCRIPTED_PILOT
from guiderail.studies.wildfire.settings import Evaluation
from guiderail.studies.wildfire.testing import fly_test, join_seeds
from guiderail.study import Job, Run
from guiderail.tables import write_table


def run(job: Job[Evaluation]) -> None:
    def test_seed(run: Run) -> None:
        flying = {
            RANDOM_PILOT: pilots.random_pilot(run.seed),
            SCRIPTED_PILOT: pilots.scripted_pilot,
        }
        tables = [fly_test(job, run.seed, pilot).assign(arm=name) for name, pilot in flying.items()]
        write_table(run.out / "episodes.csv", pd.concat(tables).assign(condition=HELP_OFF))

    job.each_seed(test_seed)
    join_seeds(job, "episodes.csv")
