"""An arm's guide, from its settings. Also the guidance stage, which tries a prompt untrained."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from guiderail.studies.wildfire import intervention, person
from guiderail.studies.wildfire.controllers import controller_for
from guiderail.studies.wildfire.intervention import Guide
from guiderail.studies.wildfire.island import REGIONS
from guiderail.studies.wildfire.orders.log import Order, read_orders
from guiderail.studies.wildfire.orders.mediator import Helper
from guiderail.studies.wildfire.prompts import Prompts
from guiderail.studies.wildfire.reports import TRIAL
from guiderail.studies.wildfire.settings import BASE_SEEDS, Control, Phase
from guiderail.study import Job, Model
from guiderail.tables import write_table


def _prompts(control: Control, files: Mapping[Path, Path]) -> Prompts:
    return Prompts({name: files[path] for name, path in control.prompts.items()})


def guide_for(
    control: Control,
    files: Mapping[Path, Path],
    model: Model,
    phase: Phase,
    seed: int,
    heard: list[Order] | None = None,
) -> Guide | None:
    prompts = _prompts(control, files)
    if control.controller == "none":
        return None
    if control.log:
        helper = Helper(model, control.form, prompts) if control.form else None
        guide = person.replaying(read_orders(files[control.log]), phase, helper, heard)
    else:
        guide = intervention.on_reports(controller_for(control, model, prompts))
    if control.noise:
        return intervention.scrambled(guide, (BASE_SEEDS[phase], seed), control.noise)
    return guide


def trial(job: Job[Control]) -> None:
    controller = controller_for(job.settings, job.model, _prompts(job.settings, job.files))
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
