"""The leaderboard stage: every study's arms, ranked on its primary metric."""

import pandas as pd

from guiderail.io.tables import read_table, write_table
from guiderail.report.specs import LeaderboardSpec, Work
from guiderail.stats.verdicts import Setting


def run(job: Work[LeaderboardSpec]) -> None:
    ranked = []
    for study, metric in job.settings.metrics.items():
        summary = read_table(job.inputs[f"{study}/summary"] / "summary.csv")
        rows = summary[summary["metric"] == metric.name]
        means = rows.groupby(list(Setting._fields))["mean"]
        rank = means.rank(method="min", ascending=metric.lower_is_better).astype(int)
        ranked.append(rows.assign(rank=rank).sort_values([*Setting._fields, "rank"]))
    write_table(job.out / "table.csv", pd.concat(ranked))
