"""The evaluate stage. For one seed, every arm meets the same cases, with no noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from guiderail.envs.manipulation.episode import Ending, Episodes
from guiderail.envs.manipulation.tasks import Problem
from guiderail.io import read_table
from guiderail.studies.manipulation.evaluation.film import Film
from guiderail.studies.manipulation.guidance.plan import Plan
from guiderail.studies.manipulation.learning.control import trials
from guiderail.studies.manipulation.learning.control.episode import GuidedEpisodes, case
from guiderail.studies.manipulation.learning.inputs import episodes_for
from guiderail.studies.manipulation.learning.policy import Policy
from guiderail.studies.manipulation.settings import Evaluation
from guiderail.study import Job, Run, evaluate_each_seed, folder_for, seed_folder

Row = dict[str, Any]

NO_PLAN = Ending("no_plan", 0, picked=False, modes=())
COLUMNS = {
    "episodes": ["episode", "success", "steps", "picked", "planned", "ending", "pick", "transport"],
    "plans": ["planned", "fault", "plan"],
    "curves": ["step", "success", "steps", "training_success", "training_steps"],
    "modes": ["step", "primitive", "mode", "chance"],
}


def run(job: Job[Evaluation]) -> None:
    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        tables: dict[str, list[Row]] = {name: [] for name in COLUMNS}
        for problem in job.settings.problems:
            names = problem._asdict() | {"arm": job.settings.arm, "seed": run.seed}
            for name, rows in _Test(job, problem, run).tables().items():
                tables[name] += [names | row for row in rows]
        first = [*Problem._fields, "arm", "seed"]
        return {n: pd.DataFrame(tables[n], columns=[*first, *COLUMNS[n]]) for n in COLUMNS}

    evaluate_each_seed(job, test_seed, *COLUMNS)


@dataclass(frozen=True)
class _Test:
    job: Job[Evaluation]
    problem: Problem
    run: Run

    @property
    def trained(self) -> Path | None:
        folder = self.job.inputs.get(f"policy/{self.problem.name}")
        return folder and folder_for(folder, self.run.seed)

    def tables(self) -> dict[str, list[Row]]:
        made = (self.job.inputs.get(f"{kind}/{self.problem.name}") for kind in ("policy", "clone"))
        if any(folder and not (folder / seed_folder(self.run.seed)).exists() for folder in made):
            return {}  # a look has stopped this task
        plans, clone = (
            self.job.inputs.get("plans"),
            self.job.inputs.get(f"clone/{self.problem.name}"),
        )
        episodes = episodes_for(self.problem, self.run.seed, plans, clone)
        if isinstance(episodes, str):  # the robot does nothing, and so fails
            rows = [self._row(at, NO_PLAN) for at in range(self.job.settings.episodes)]
            return {"episodes": rows, "plans": [{"planned": 0, "fault": episodes}]}
        tables = {"episodes": [self._row(*ended) for ended in enumerate(self._endings(episodes))]}
        if self.trained:
            curve = read_table(self.trained / "curve.csv").to_dict("records")
            tables["curves"] = [{str(name): value for name, value in r.items()} for r in curve]
        if isinstance(episodes, GuidedEpisodes):
            tables["plans"] = [
                {"planned": 1, "plan": " ".join(map(str.strip, episodes.plan.lines()))}
            ]
            tables["modes"] = list(_chances(episodes.plan, tables.get("curves", [])))
        return tables

    def _endings(self, episodes: Episodes) -> Iterator[Ending]:
        cases = [case("test", self.run.seed, at) for at in range(self.job.settings.episodes)]
        if self.trained:
            endings = trials.with_policy(episodes, Policy.load(self.trained), cases)
        else:
            assert isinstance(episodes, GuidedEpisodes)
            # Untrained, no mode is preferred. Taking them in turn spares the noise of drawing.
            routes = np.random.default_rng(self.run.seed).permutation(trials.routes(episodes.plan))
            endings = (trials.plan_alone(episodes, *pair) for pair in zip(cases, cycle(routes)))
        first = next(endings)
        if self.problem.backend != "rlbench":
            commands = np.array(episodes.commands).tolist()
            film = Film(problem=self.problem, case=cases[0], commands=commands, ending=first.why)
            film.save(self.run.out)
        yield first
        yield from endings

    def _row(self, at: int, ending: Ending) -> Row:
        row = {"episode": at, **ending.scores(self.problem.horizon), "ending": ending.why}
        if ending.picked is not None:
            row |= {"picked": int(ending.picked), "planned": int(ending is not NO_PLAN)}
        return row | dict(zip(("pick", "transport"), ending.modes, strict=False))


def _chances(plan: Plan, curve: list[Row]) -> Iterator[Row]:
    """The mean chance of each mode since the test before. At first they are equal."""
    for at, step in enumerate(plan.steps):
        names = [mode.name for mode in step.modes]
        for nth, name in enumerate(names if names[1:] else ()):
            for row in curve:
                chance = row.get(f"chance/{at}/{nth}") if row["step"] else 1 / len(names)
                if pd.notna(chance):
                    yield row | {"primitive": step.primitive, "mode": name, "chance": chance}
