"""When, where and for how long a report's stages ran, from their provenance."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from guiderail.report.terms import span

Stages = Mapping[str, Mapping[str, Any]]  # each one's provenance.json, by its id


def cpu_seconds(stages: Stages) -> float:
    """A run that several looks share counts once."""
    runs, outside = dict[tuple[str, float], float](), 0.0
    for stage in stages.values():
        made = [run["cpu_seconds"] for run in stage["runs"].values() if not run["from_store"]]
        outside += max(0.0, stage["cpu_seconds"] - sum(made))
        runs |= {(r["started"], r["cpu_seconds"]): r["cpu_seconds"] for r in stage["runs"].values()}
    return float(outside + sum(runs.values()))


def _everything(stages: Stages) -> Iterable[Mapping[str, Any]]:
    return [*stages.values(), *(run for stage in stages.values() for run in stage["runs"].values())]


def dates(stages: Stages) -> str:
    return span(made["started"][:10] for made in _everything(stages))


def provenance(stages: Stages) -> dict[str, list[str]]:
    runs = _everything(stages)
    found = {
        "Code": [run["code_version"] for run in runs],
        "Python": [run["python"] for run in runs],
        "Hardware": [run["hardware"] for run in runs],
        "Models": [" ".join(filter(None, run["model"].values())) for run in runs if run["model"]],
        "Packages": [f"{name} {v}" for run in runs for name, v in run["packages"].items()],
    }
    return {title: sorted(set(values)) for title, values in found.items() if values}


def accepted(stages: Stages) -> pd.DataFrame:
    """What `guiderail accept` kept, in a stage or in the runs that it took from the store."""
    rows = [
        (name, note["date"][:10], note["changes"])
        for name, stage in stages.items()
        for made in (stage, *stage["runs"].values())
        for note in made.get("accepted", ())
    ]
    return pd.DataFrame(rows, columns=["Stage", "Accepted on", "Change"]).drop_duplicates()


def times(stages: Stages) -> pd.DataFrame:
    rows = []
    for name, stage in stages.items():
        runs = stage["runs"].values()
        earlier = sum(run["cpu_seconds"] for run in runs if run["from_store"])
        resumed = sum(run["resumed"] for run in runs)
        rows.append(
            (name, f"{stage['cpu_seconds'] + earlier:,.1f}", len(runs) or "", resumed or "")
        )
    return pd.DataFrame(rows, columns=["Stage", "CPU-seconds", "Runs", "Resumed runs"])
