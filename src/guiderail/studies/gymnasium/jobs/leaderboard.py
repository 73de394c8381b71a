"""The leaderboard stage: one row for each model arm over all its tasks, and a card of that row."""

import re
from typing import Any

import numpy as np
import pandas as pd

from guiderail.io.files import write_atomic, yaml_text
from guiderail.io.tables import read_table, write_table
from guiderail.report.display import dollars, number
from guiderail.report.outcomes import ANSWERS
from guiderail.stats.overall import iqm, iqm_difference
from guiderail.stats.statistics import ALPHA
from guiderail.studies.gymnasium.settings import Leaderboard
from guiderail.study import Job

TABLES = "episodes", "yardsticks", "decisions", "speedup", "guidance"
DATASET = "guiderail-suite"
OF_TASK = "outcome/"  # starts the name of a task's column

Tables = dict[str, pd.DataFrame]


def run(job: Job[Leaderboard]) -> None:
    settings = job.settings
    tables = {name: read_table(job.inputs["tables"] / f"{name}.csv") for name in TABLES}
    rows = leaderboard(settings, tables)
    write_table(job.out / "table.csv", rows)
    for at, row in enumerate(rows.to_dict("records")):
        arm = "" if len(rows) == 1 else f"-{row['arm']}"
        card = job.out / "cards" / f"guiderail-teacher-{row['model']}{arm}"
        write_atomic(card / "README.md", _card(card.name, settings, row))
        write_table(card / "leaderboard.csv", rows[at : at + 1])


def leaderboard(settings: Leaderboard, tables: Tables) -> pd.DataFrame:
    scores = _scaled(settings, tables)
    return pd.DataFrame([_row(arm, settings, scores, tables) for arm in settings.models])


def _scaled(settings: Leaderboard, tables: Tables) -> "pd.Series[float]":
    """Each run's score, by arm, task and seed: 0 for random play, and 1 for the best arm's mean.

    Only arms that need no model set the scale, so every model is measured on the same one. A task
    on which none of them beats random play has no scale, and is left out.
    """
    runs = tables["episodes"].groupby(["arm", "task", "seed"])[settings.metric].mean()
    floor = tables["yardsticks"].query("player == 'random'").groupby("task")["return"].mean()
    means = runs.groupby(["arm", "task"]).mean().unstack("arm")
    span = means[list(settings.without_model)].max(axis=1) - floor
    return runs.sub(floor, level="task").div(span[span > 0], level="task").dropna()


def _row(
    arm: str, settings: Leaderboard, scores: "pd.Series[float]", tables: Tables
) -> dict[str, Any]:
    own = {name: table[table["arm"] == arm] for name, table in tables.items()}
    decided, ratios = own["decisions"], own["speedup"]
    ratios = ratios[ratios["baseline"] == settings.without_model[0]]
    (guidance,) = own["guidance"].to_dict("records")
    return {
        "model": settings.models[arm],
        "arm": arm,
        "revision": guidance["revision"],
        **_over_tasks(arm, settings, scores),
        "speedup": np.exp(np.log(ratios["ratio"].astype(float)).mean()),
        "speedups_censored": int(ratios["censored"].sum()),
        **{key: guidance[key] for key in ("fidelity", "constant_fidelity", "questions")},
        "tokens": guidance["input_tokens"] + guidance["output_tokens"],
        "list_price_usd": guidance["list_price_usd"],
        **dict(zip(OF_TASK + decided["task"], decided["outcome"], strict=True)),
    }


def _over_tasks(arm: str, settings: Leaderboard, scores: "pd.Series[float]") -> dict[str, Any]:
    """Interquartile means, over the seeds that every task has and the tasks that this arm has."""
    runs = scores.unstack("seed").dropna(axis=1)
    if arm not in runs.index:
        return {"tasks": 0}
    own, plain = runs.loc[arm], settings.without_model[0]
    others = {
        name: runs.loc[name].loc[own.index].to_numpy()
        for name in settings.without_model
        if all((name, task) in runs.index for task in own.index)
    }
    found = dict(zip(("tasks", "seeds"), own.shape, strict=True), iqm=iqm(own.to_numpy()))
    if found["seeds"] > 1:
        gain = iqm_difference(own.to_numpy(), others[plain], ALPHA)
        found |= zip(("gain", "gain_low", "gain_high"), gain, strict=True)
    return found | {f"iqm/{name}": iqm(theirs) for name, theirs in others.items()}


def _card(name: str, settings: Leaderboard, row: dict[Any, Any]) -> str:
    """For the Hugging Face Hub. It holds a result, and no weights."""
    measures = {key: row[key] for key in ("iqm", "speedup", "fidelity") if pd.notna(row.get(key))}
    result = {
        "task": {"type": "reinforcement-learning"},
        "dataset": {"name": DATASET, "type": DATASET},
        "metrics": [{"type": key, "value": float(f"{v:.4g}")} for key, v in measures.items()],
    }
    front = {
        "library_name": "guiderail",
        "tags": [DATASET, "reinforcement-learning"],
        "model-index": [{"name": name, "results": [result]}],
    }
    outcomes = {
        key.removeprefix(OF_TASK): outcome
        for key, outcome in row.items()
        if key.startswith(OF_TASK) and pd.notna(outcome)
    }
    lines = [
        f"---\n{yaml_text(front)}---\n",
        f"# {_text(row['model'])} as a teacher\n",
        "guiderail trained PPO with this model's advice, and compared it with controls on each "
        "task. `leaderboard.csv` has the whole row. No weights are here.\n",
        *(f"- {key}: {number(value)}" for key, value in measures.items()),
        f"- cost: {row['questions']:,} questions, at {dollars(row['list_price_usd'])}\n",
        f"`iqm` is the interquartile mean of `{settings.metric}` over all runs, where random play "
        "is 0 and the best arm without a model is 1. `speedup` is the geometric mean of how many "
        "times sooner it learned than plain PPO. `fidelity` is how often it agreed with a scripted "
        "rule.\n",
        "| Task | Budget | Outcome |\n| --- | --- | --- |",
        *(
            f"| {_text(task)} | {settings.steps[task]:,} steps | {ANSWERS[outcome]} |"
            for task, outcome in outcomes.items()
        ),
    ]
    return "\n".join(lines) + "\n"


def _text(name: str) -> str:
    """A user's name for something, which Markdown must not read as markup."""
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", " ".join(name.split()))
