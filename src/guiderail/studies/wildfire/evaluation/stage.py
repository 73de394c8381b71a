"""The evaluate stages. Every pilot flies the same unseen maps."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from guiderail.envs.wildfire.island import MAX_STEPS
from guiderail.envs.wildfire.measures import Frame
from guiderail.io import labelled, read_table, write_arrays
from guiderail.io.files import write_atomic
from guiderail.studies.wildfire.evaluation.pilots import random_pilot, scripted_pilot
from guiderail.studies.wildfire.guidance.guides import crew_for
from guiderail.studies.wildfire.guidance.intervention import Crew, Guide, report_of
from guiderail.studies.wildfire.guidance.reports import Advice
from guiderail.studies.wildfire.guidance.rule import right_fires
from guiderail.studies.wildfire.learning.backend import View
from guiderail.studies.wildfire.learning.flight import Pilot, opened
from guiderail.studies.wildfire.learning.policy import Policy
from guiderail.studies.wildfire.settings import (
    HELP_OFF,
    HELP_ON,
    RANDOM_PILOT,
    SCRIPTED_PILOT,
    WEIGHTS,
    Evaluation,
    Rule,
)
from guiderail.study import Fidelity, Job, Run, Settings, evaluate_each_seed, seed_folder


def arm(job: Job[Evaluation]) -> None:
    """An arm's policy flies twice: without help, and with it."""
    settings = job.settings

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        folder = job.inputs["runs"] / seed_folder(run.seed)
        policy = Policy.load(folder / WEIGHTS)
        sent, heard = Counter[bool](), list[Settings]()
        helping = crew_for(settings.control, job.files, run.model, "test", run.seed, heard)
        assert helping.guide
        helping.guide, tables = partial(_judged, helping.guide, settings.control.rule, sent), []
        for condition, crew in ((HELP_OFF, Crew()), (settings.helped, helping)):
            crew.film = [] if run.seed == settings.filmed_seed else None
            episodes = _fly(job, run.seed, policy.pilot(run.seed), crew, policy.network.camera)
            tables.append(episodes.assign(condition=condition))
            if crew.film:
                layers = Frame._make(map(np.stack, zip(*crew.film, strict=True)))
                write_arrays(run.out / f"{condition}.npz", **layers._asdict())
        if settings.helped != HELP_ON:  # with no guide of its own, there is no help to turn on
            tables.append(tables[0].assign(condition=HELP_ON))
        if heard:
            lines = (order.model_dump_json() + "\n" for order in heard)
            write_atomic(run.out / "orders.jsonl", "".join(lines))
        if settings.judged and sent:
            covers = "whether a test's tasks go where the rule's would, if several regions burn"
            Fidelity(share=sent[True] / sent.total(), covers=covers, in_sample=False).save(run.out)
        curve = _of_run(settings, run.seed, read_table(folder / "curve.csv"))
        return {"episodes": pd.concat(tables), "curves": curve}

    evaluate_each_seed(job, test_seed, "episodes", "curves")


def yardsticks(job: Job[Evaluation]) -> None:
    """The pilots that learn nothing."""

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        pilots = {RANDOM_PILOT: random_pilot(run.seed), SCRIPTED_PILOT: scripted_pilot}
        tables = [_fly(job, run.seed, pilot, Crew()).assign(arm=n) for n, pilot in pilots.items()]
        return {"episodes": pd.concat(tables).assign(condition=HELP_OFF)}

    evaluate_each_seed(job, test_seed, "episodes")


def _fly(
    job: Job[Evaluation], seed: int, pilot: Pilot, crew: Crew, camera: bool = False
) -> pd.DataFrame:
    scenario, maps, count = job.settings.scenario, job.inputs.get("maps"), job.settings.episodes
    with opened(scenario, maps, "test", seed, crew, count=count, camera=camera) as flight:
        episodes = pd.DataFrame(flight.test(pilot, count))
    # A crew that has all crashed has left the fire to burn on.
    seen_through = (episodes["fire_out"] > 0) | (episodes["length"] >= MAX_STEPS)
    episodes["village_saved"] = (seen_through & (episodes["village_threatened"] == 0)).astype(int)
    return _of_run(job.settings, seed, episodes.sort_values("episode"))


def _of_run(settings: Evaluation, seed: int, table: pd.DataFrame) -> pd.DataFrame:
    task, backend = settings.scenario.name, settings.scenario.backend
    return labelled(table, task=task, backend=backend, arm=settings.arm, seed=seed)


def _judged(
    guide: Guide, rule: Rule, sent: Counter[bool], view: View, free: np.ndarray
) -> Mapping[int, Advice]:
    """Only a task that picks among several fires is a decision, so no other is counted."""
    given = guide(view, free)
    for env, advice in given.items():
        if len((report := report_of(view, env, free[env])).fires) > 1:
            tasks = ((advice.tasks.get(plane), at) for plane, at in report.planes)
            sent.update(region in right_fires(rule, report, at) for region, at in tasks)
    return given
