"""The evaluate stages. Every pilot flies the same unseen maps, and a policy flies them twice."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from guiderail.files import write_atomic
from guiderail.studies.wildfire import backends, pilots
from guiderail.studies.wildfire.backend import View
from guiderail.studies.wildfire.film import Film
from guiderail.studies.wildfire.flight import Range
from guiderail.studies.wildfire.guides import guide_for
from guiderail.studies.wildfire.intervention import Ground, Guide
from guiderail.studies.wildfire.island import region_at
from guiderail.studies.wildfire.metrics import HELP_OFF, HELP_ON, RANDOM_PILOT, SCRIPTED_PILOT
from guiderail.studies.wildfire.orders.log import Order
from guiderail.studies.wildfire.pilots import Pilot
from guiderail.studies.wildfire.policy import Policy
from guiderail.studies.wildfire.reports import Advice
from guiderail.studies.wildfire.settings import WEIGHTS, Evaluation
from guiderail.studies.wildfire.simulator.maps import maps_among
from guiderail.study import Fidelity, Job, Run, seed_folder
from guiderail.tables import join_tables, read_table, write_table


def arm(job: Job[Evaluation]) -> None:
    settings = job.settings

    def test_seed(run: Run) -> None:
        folder = job.inputs["runs"] / seed_folder(run.seed)
        trained = Policy.load(folder / WEIGHTS)
        pilot, camera = trained.pilot("test", run.seed), trained.network.camera
        sent, heard = Counter[bool](), list[Order]()
        guide = guide_for(settings.control, job.files, run.model, "test", run.seed, heard)
        assert guide
        tables = []
        for condition, helping in ((HELP_OFF, None), (HELP_ON, partial(_judged, guide, sent))):
            film = Film() if run.seed == settings.filmed_seed else None
            episodes = _test(job, run.seed, pilot, camera=camera, guide=helping, film=film)
            tables.append(episodes.assign(arm=settings.arm, condition=condition))
            if film:
                film.save(run.out / f"{condition}.npz")
        write_table(run.out / "episodes.csv", pd.concat(tables))
        write_table(
            run.out / "curves.csv", _labelled(settings, run.seed, read_table(folder / "curve.csv"))
        )
        if heard:
            lines = (order.model_dump_json() + "\n" for order in heard)
            write_atomic(run.out / "orders.jsonl", "".join(lines))
        if settings.judged and sent:
            Fidelity(share=sent[True] / sent.total(), in_sample=False).save(run.out)

    job.each_seed(test_seed)
    _join(job, "episodes.csv", "curves.csv")


def yardsticks(job: Job[Evaluation]) -> None:
    def test_seed(run: Run) -> None:
        flying = {
            RANDOM_PILOT: pilots.random_pilot(run.seed),
            SCRIPTED_PILOT: pilots.scripted_pilot,
        }
        tables = [_test(job, run.seed, pilot).assign(arm=name) for name, pilot in flying.items()]
        write_table(run.out / "episodes.csv", pd.concat(tables).assign(condition=HELP_OFF))

    job.each_seed(test_seed)
    _join(job, "episodes.csv")


def _test(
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
    maps = maps_among(job.inputs)
    with backends.opened(scenario, maps, "test", seed, count=count, camera=camera) as backend:
        episodes = Range(backend, guide, film.watch if film else None).test(pilot, count)
    return _labelled(job.settings, seed, pd.DataFrame(episodes))


def _labelled(settings: Evaluation, seed: int, table: pd.DataFrame) -> pd.DataFrame:
    scenario = settings.scenario
    names: dict[str, Any] = {
        "task": scenario.name,
        "backend": scenario.backend,
        "arm": settings.arm,
        "seed": seed,
    }
    return table.assign(**names)[[*names, *table.columns]]


def _judged(
    guide: Guide, sent: Counter[bool], view: View, free: np.ndarray, ground: Ground
) -> Mapping[int, Advice]:
    """A task is right if it sends its plane to a region where fire was reported."""
    given = guide(view, free, ground)
    for world, advice in given.items():
        fires = set(map(region_at, view.fires(world)))
        sent.update(region in fires for region in advice.tasks.values())
    return given


def _join(job: Job[Evaluation], *names: str) -> None:
    join_tables(job.out, [job.out / seed_folder(seed) for seed in job.settings.seeds], names)
