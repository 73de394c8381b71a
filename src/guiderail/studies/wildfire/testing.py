"""What the evaluate stages share. Every pilot flies the same unseen maps."""

from typing import Any

import pandas as pd

from guiderail.studies.wildfire import backends
from guiderail.studies.wildfire.backend import Pilot
from guiderail.studies.wildfire.film import Film
from guiderail.studies.wildfire.flight import Range
from guiderail.studies.wildfire.intervention import Guide
from guiderail.studies.wildfire.settings import Evaluation
from guiderail.study import Job, seed_folder
from guiderail.tables import join_tables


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
        episodes = Range(backend, guide, film.watch if film else None).test(pilot, count)
    return labelled(job.settings, seed, pd.DataFrame(episodes))


def labelled(settings: Evaluation, seed: int, table: pd.DataFrame) -> pd.DataFrame:
    scenario = settings.scenario
    names: dict[str, Any] = {
        "task": scenario.name,
        "backend": scenario.backend,
        "arm": settings.arm,
        "seed": seed,
    }
    return table.assign(**names)[[*names, *table.columns]]


def join_seeds(job: Job[Evaluation], *names: str) -> None:
    join_tables(job.out, [job.out / seed_folder(seed) for seed in job.settings.seeds], names)
