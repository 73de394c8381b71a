"""The guidance stage, which tries a prompt without training."""

from collections.abc import Iterable
from itertools import combinations

import pandas as pd

from guiderail.envs.wildfire.island import REGIONS, VILLAGE, region_at
from guiderail.io import write_table
from guiderail.studies.wildfire.guidance.controllers import controller_for
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.studies.wildfire.guidance.reports import Report
from guiderail.studies.wildfire.guidance.rule import right_fires
from guiderail.studies.wildfire.settings import Control
from guiderail.study import Case, Job, save_cases


def _reports(sets_of_fires: Iterable[tuple[int, ...]]) -> list[Report]:
    """With a plane in every region."""
    planes = [tuple(enumerate(range(first, len(REGIONS), 3))) for first in range(3)]
    return [Report(some, fires, region_at(VILLAGE)) for fires in sets_of_fires for some in planes]


def trial(job: Job[Control]) -> None:
    _advise(job, _reports([(0,), (1, 5)]))


def ahead(job: Job[Control]) -> None:
    """All that a small model's `language` controller asks about a fixed village."""
    regions = range(len(REGIONS))
    _advise(job, _reports([*combinations(regions, 1), *combinations(regions, 2)]))


def _advise(job: Job[Control], reports: list[Report]) -> None:
    control = job.settings
    controller = controller_for(control, job.model, Prompts.of(control, job.files))
    rows, cases = [], dict[object, Case]()
    for report, advice in zip(reports, controller(reports), strict=True):
        for at, (plane, region) in enumerate(report.planes):
            row = {
                "fires": "; ".join(REGIONS[fire] for fire in report.fires),
                "village": REGIONS[report.village],
                "plane": REGIONS[region],
                "sent_to": REGIONS[advice.tasks[plane]] if plane in advice.tasks else "",
            }
            rows.append(row)
            told = "Fire: {fires}. Plane: {plane}. Village: {village}.".format_map(row)
            keys = advice.questions[at : at + 1] if control.form == "choices" else advice.questions
            right = [REGIONS[fire] for fire in right_fires(control.rule, report, region)]
            asked, choice = tuple(f"{key:015x}" for key in keys), row["sent_to"] or "none"
            case = Case(told, choice, " or ".join(right), questions=asked, sensible=choice in right)
            # A prompt that leaves the plane out gives the same case wherever it is.
            cases.setdefault(case._replace(situation=""), case)
    write_table(job.out / "advice.csv", pd.DataFrame(rows))
    save_cases(job.out, cases.values())
