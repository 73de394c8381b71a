"""The guidance stage, which tries a prompt without training."""

import pandas as pd

from guiderail.envs.wildfire.island import REGIONS
from guiderail.io import write_table
from guiderail.studies.wildfire.guidance.controllers import controller_for
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.studies.wildfire.guidance.reports import Report
from guiderail.studies.wildfire.settings import Control
from guiderail.study import Job

TRIAL = tuple(
    Report(tuple(enumerate(range(first, 9, 3))), (fire,), village=8)
    for fire in (0, 5)
    for first in range(3)
)


def trial(job: Job[Control]) -> None:
    controller = controller_for(job.settings, job.model, Prompts.of(job.settings, job.files))
    rows = [
        {
            "fires": "; ".join(REGIONS[fire] for fire in report.fires),
            "village": REGIONS[report.village],
            "plane": REGIONS[region],
            "sent_to": REGIONS[advice.tasks[plane]] if plane in advice.tasks else "",
        }
        for report, advice in zip(TRIAL, controller(TRIAL), strict=True)
        for plane, region in report.planes
    ]
    write_table(job.out / "advice.csv", pd.DataFrame(rows))
