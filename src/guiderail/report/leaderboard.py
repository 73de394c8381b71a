"""The leaderboard stage: every study's arms, ranked on its primary metric."""

import pandas as pd

from guiderail.report.specs import LeaderboardSpec, Work
from guiderail.report.verdicts import Setting
from guiderail.tables import read_table, write_table


def run(job: Work[LeaderboardSpec]) -> None:
    ranked = []
    for study, metric in job.settings.metrics.items():
        summary = read_table(job.inputs[f"{study}/summary"] / "summary.csv")
        rows = summary[summary["metric"] == metric.name]
        for _, arms in rows.groupby(list(Setting._fields), sort=False):
            rank = arms["mean"].rank(method="min", ascending=metric.lower_is_better).astype(int)
            ranked.append(arms.assign(rank=rank).sort_values("rank", kind="stable"))
    write_table(job.out / "leaderboard.csv", pd.concat(ranked))
