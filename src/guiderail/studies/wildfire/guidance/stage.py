"""The guidance stage, which tries a prompt without training."""

from collections.abc import Iterable

import pandas as pd

from guiderail.envs.wildfire.island import REGIONS, VILLAGE, region_at
from guiderail.io import write_table
from guiderail.studies.wildfire.guidance.controllers import controller_for
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.studies.wildfire.guidance.reports import Report
from guiderail.studies.wildfire.settings import Control
from guiderail.study import Case, Job, save_cases


def _reports(fires: Iterable[int]) -> list[Report]:
    """Of one fire each, with a plane in every region."""
    planes = [tuple(enumerate(range(first, len(REGIONS), 3))) for first in range(3)]
    return [Report(some, (fire,), region_at(VILLAGE)) for fire in fires for some in planes]


def trial(job: Job[Control]) -> None:
    _advise(job, _reports((0, 5)))


def ahead(job: Job[Control]) -> None:
    """All that a small model's `language` controller asks about a fixed village."""
    _advise(job, _reports(range(len(REGIONS))))


def _advise(job: Job[Control], reports: list[Report]) -> None:
    control = job.settings
    controller = controller_for(control, job.model, Prompts.of(control, job.files))
    rows, cases = [], []
    for report, advice in zip(reports, controller(reports), strict=True):
        for at, (plane, region) in enumerate(report.planes):
            row = {
                "fires": "; ".join(REGIONS[fire] for fire in report.fires),
                "village": REGIONS[report.village],
                "plane": REGIONS[region],
                "sent_to": REGIONS[advice.tasks[plane]] if plane in advice.tasks else "",
            }
            told = "Fire: {fires}. Plane: {plane}. Village: {village}.".format_map(row)
            keys = advice.questions[at : at + 1] if control.form == "choices" else advice.questions
            asked = tuple(f"{key:015x}" for key in keys)
            rows.append(row)
            cases.append(Case(told, row["sent_to"] or "none", row["fires"], questions=asked))
    write_table(job.out / "advice.csv", pd.DataFrame(rows))
    save_cases(job.out, cases)
