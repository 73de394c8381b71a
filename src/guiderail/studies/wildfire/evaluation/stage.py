"""An arm's evaluate stage. Its policy flies the unseen maps twice: with help off, and on."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from guiderail.envs.wildfire.island import region_at
from guiderail.io import read_table
from guiderail.io.files import write_atomic
from guiderail.studies.wildfire.evaluation.film import Film
from guiderail.studies.wildfire.evaluation.testing import fly_test, of_run
from guiderail.studies.wildfire.guidance.guides import guide_for
from guiderail.studies.wildfire.guidance.intervention import Ground, Guide
from guiderail.studies.wildfire.guidance.reports import Advice
from guiderail.studies.wildfire.learning.backend import View
from guiderail.studies.wildfire.learning.policy import Policy
from guiderail.studies.wildfire.settings import HELP_OFF, HELP_ON, WEIGHTS, Evaluation
from guiderail.study import Fidelity, Job, Run, Settings, evaluate_each_seed, seed_folder


def arm(job: Job[Evaluation]) -> None:
    settings = job.settings

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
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
        if heard:
            lines = (order.model_dump_json() + "\n" for order in heard)
            write_atomic(run.out / "orders.jsonl", "".join(lines))
        if settings.judged and sent:
            Fidelity(share=sent[True] / sent.total(), in_sample=False).save(run.out)
        curve = of_run(settings, run.seed, read_table(folder / "curve.csv"))
        return {"episodes": pd.concat(tables), "curves": curve}

    evaluate_each_seed(job, test_seed, "episodes", "curves")


def _judged(
    guide: Guide, sent: Counter[bool], view: View, free: np.ndarray, ground: Ground
) -> Mapping[int, Advice]:
    """A task is right if it sends its plane to a region where fire was reported."""
    given = guide(view, free, ground)
    for env, advice in given.items():
        fires = set(map(region_at, view.fires(env)))
        sent.update(region in fires for region in advice.tasks.values())
    return given
