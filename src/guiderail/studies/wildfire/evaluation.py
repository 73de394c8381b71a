"""An arm's evaluate stage. Its policy flies the unseen maps twice: with help off, and on."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from guiderail.files import write_atomic
from guiderail.studies.wildfire.backend import View
from guiderail.studies.wildfire.film import Film
from guiderail.studies.wildfire.guides import guide_for
from guiderail.studies.wildfire.intervention import Ground, Guide
from guiderail.studies.wildfire.island import region_at
from guiderail.studies.wildfire.labels import HELP_OFF, HELP_ON
from guiderail.studies.wildfire.policy import Policy
from guiderail.studies.wildfire.reports import Advice
from guiderail.studies.wildfire.settings import WEIGHTS, Evaluation
from guiderail.studies.wildfire.testing import fly_test, join_seeds, labelled
from guiderail.study import Fidelity, Job, Run, Settings, seed_folder
from guiderail.tables import read_table, write_table


def arm(job: Job[Evaluation]) -> None:
    settings = job.settings

    def test_seed(run: Run) -> None:
        folder = job.inputs["runs"] / seed_folder(run.seed)
        trained = Policy.load(folder / WEIGHTS)
        pilot, camera = trained.pilot("test", run.seed), trained.network.camera
        sent, heard = Counter[bool](), list[Settings]()
        guide = guide_for(settings.control, job.files, run.model, "test", run.seed, heard)
        assert guide
        tables = []
        for condition, helping in ((HELP_OFF, None), (HELP_ON, partial(_judged, guide, sent))):
            film = Film() if run.seed == settings.filmed_seed else None
            episodes = fly_test(job, run.seed, pilot, camera=camera, guide=helping, film=film)
            tables.append(episodes.assign(arm=settings.arm, condition=condition))
            if film:
                film.save(run.out / f"{condition}.npz")
        write_table(run.out / "episodes.csv", pd.concat(tables))
        write_table(
            run.out / "curves.csv", labelled(settings, run.seed, read_table(folder / "curve.csv"))
        )
        if heard:
            lines = (order.model_dump_json() + "\n" for order in heard)
            write_atomic(run.out / "orders.jsonl", "".join(lines))
        if settings.judged and sent:
            Fidelity(share=sent[True] / sent.total(), in_sample=False).save(run.out)

    job.each_seed(test_seed)
    join_seeds(job, "episodes.csv", "curves.csv")


def _judged(
    guide: Guide, sent: Counter[bool], view: View, free: np.ndarray, ground: Ground
) -> Mapping[int, Advice]:
    """A task is right if it sends its plane to a region where fire was reported."""
    given = guide(view, free, ground)
    for world, advice in given.items():
        fires = set(map(region_at, view.fires(world)))
        sent.update(region in fires for region in advice.tasks.values())
    return given
