"""What the evaluate stages share. Every pilot flies the same unseen maps."""

import pandas as pd

from guiderail.io import labelled
from guiderail.studies.wildfire.evaluation.film import Film
from guiderail.studies.wildfire.guidance.intervention import Guide
from guiderail.studies.wildfire.learning import backends
from guiderail.studies.wildfire.learning.backend import Pilot
from guiderail.studies.wildfire.learning.flight import Range
from guiderail.studies.wildfire.settings import Evaluation
from guiderail.study import Job


def fly_test(
    job: Job[Evaluation],
    seed: int,
    pilot: Pilot,
    *,
    camera: bool = False,
    guide: Guide | None = None,
    film: Film | None = None,
) -> pd.DataFrame:
    scenario = job.settings.scenario
    count = job.settings.episodes
    maps = job.inputs.get("maps")
    with backends.opened(scenario, maps, "test", seed, count=count, camera=camera) as backend:
        person = bool(guide) and job.settings.control.controller == "human"
        episodes = Range(backend, guide, film.watch if film else None, person).test(pilot, count)
    return of_run(job.settings, seed, pd.DataFrame(episodes))


def of_run(settings: Evaluation, seed: int, table: pd.DataFrame) -> pd.DataFrame:
    scenario = settings.scenario
    return labelled(
        table, task=scenario.name, backend=scenario.backend, arm=settings.arm, seed=seed
    )
