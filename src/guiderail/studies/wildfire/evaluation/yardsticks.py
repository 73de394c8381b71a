"""The evaluate stage of the pilots that learn nothing."""

import pandas as pd

from guiderail.studies.wildfire.evaluation import pilots
from guiderail.studies.wildfire.evaluation.testing import fly_test
from guiderail.studies.wildfire.learning.backend import Pilot
from guiderail.studies.wildfire.settings import HELP_OFF, RANDOM_PILOT, SCRIPTED_PILOT, Evaluation
from guiderail.study import Job, Run, evaluate_each_seed


def run(job: Job[Evaluation]) -> None:
    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        flying: dict[str, Pilot] = {
            RANDOM_PILOT: pilots.random_pilot(run.seed),
            SCRIPTED_PILOT: pilots.scripted_pilot,
        }
        tables = [fly_test(job, run.seed, pilot).assign(arm=name) for name, pilot in flying.items()]
        return {"episodes": pd.concat(tables).assign(condition=HELP_OFF)}

    evaluate_each_seed(job, test_seed, "episodes")
