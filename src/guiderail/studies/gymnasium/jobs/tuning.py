"""What follows the trials of a search: its winner, and its table for the report."""

import numpy as np
import pandas as pd

from guiderail.envs import Task
from guiderail.io.files import json_text, write_atomic
from guiderail.io.tables import labelled, read_table, write_table
from guiderail.report.display import number
from guiderail.studies.gymnasium.jobs.inputs import TUNED, tuned
from guiderail.studies.gymnasium.settings import CURVE, Search
from guiderail.study import Job

SEARCHED = {"learner": "settings of PPO, on the unguided arm", "novelty": "strengths of `novelty`"}


def _trials(job: Job[Search]) -> pd.DataFrame:
    """A score is the mean of the curves, with each point weighted by its step.

    So ending well counts most, and of two that end alike the quicker wins.
    """
    rows = []
    for at, changes in enumerate(job.settings.candidates):
        curves = [*map(read_table, sorted(job.inputs[str(at)].glob(f"*/{CURVE}")))]
        score = np.mean([np.average(c["return"], weights=c["step"]) for c in curves])
        cost = {"seeds": len(curves), "steps": sum(curve["step"].max() for curve in curves)}
        rows.append({"candidate": at, "score": score} | cost | changes)
    table = pd.DataFrame(rows)
    return table.assign(chosen=table.index == table["score"].idxmax())


def choose(job: Job[Search]) -> None:
    """Only the winner is stored, so that a longer search with the same one retrains nothing."""
    winner = job.settings.candidates[int(_trials(job)["score"].argmax())]
    write_atomic(job.out / TUNED, json_text({"format": 1} | tuned(job) | winner))


def tabulate(job: Job[Search]) -> None:
    settings, trials = job.settings, _trials(job)
    best = int(trials["score"].argmax())
    winner = ", ".join(f"{key} {value:g}" for key, value in settings.candidates[best].items())
    found = f"The given one won: {winner}."
    if best:
        first, top = map(number, trials["score"].iloc[[0, best]])
        found = f"The winner scored {top}, against {first} for the given one: {winner}."
    text = (
        f"Tuning tried {len(trials)} {SEARCHED[settings.search]}. That took "
        f"{trials['seeds'].sum()} runs on other seeds, and {trials['steps'].sum():,} steps. {found}"
    )
    labels = {"task": settings.name, "backend": Task.of(settings.task).env.backend, "arm": ""}
    write_table(job.out / "tuning.csv", labelled(trials, **labels, search=settings.search))
    note = pd.DataFrame({"finding": [f"tuned_{settings.search}"], "text": [text]})
    write_table(job.out / "diagnosis.csv", labelled(note, **labels))
