"""Why a task's verdict came out as it did, and what to try next."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name

import pandas as pd

from guiderail.report.specs import SummarySpec
from guiderail.stats.design import MIN_SEEDS
from guiderail.stats.terms import Metric

PLACE = ["study", "task", "backend"]


@dataclass(frozen=True)
class Evidence:
    """The results of one task, for a study's `diagnose`.

    Attributes:
        tables: This task's rows of `episodes`, `summary`, `verdicts` and the study's other tables.
        guides: Each arm's kind of guide, by its name.
        metric: The primary one.
    """

    tables: Mapping[str, pd.DataFrame]
    guides: Mapping[str, str]
    metric: Metric

    def against_unguided(self, guide: str, metric: str) -> pd.DataFrame:
        """Rows of `verdicts`, in the conditions that the verdict on a model rests on.

        Args:
            guide: The kind of the arms that are judged.
            metric: Its name.
        """
        rows = self.tables["verdicts"]
        conditions = rows["condition"][rows["primary"].astype(bool)]
        return rows[
            (rows["arm"].map(self.guides) == guide)
            & (rows["baseline"].map(self.guides) == "none")
            & (rows["metric"] == metric)
            & (rows["condition"].isin(conditions) | conditions.empty)
        ]

    @property
    def scripted_helps(self) -> bool | None:
        """Whether some scripted arm beats every unguided one. None if that was not tested."""
        rows = self.against_unguided("scripted", self.metric.name)
        if rows.empty or rows["seeds"].max() < MIN_SEEDS:
            return None
        return bool((rows["verdict"] == "better").groupby(rows["arm"]).all().any())


def diagnose(spec: SummarySpec, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Findings that the stages wrote come first. A study's own replace those of the same name."""
    guides = {arm.name: str(arm.guide) for arm in spec.arms}
    metric = next(metric for metric in spec.metrics if metric.primary)
    parts = {name: dict(iter(table.groupby(PLACE))) for name, table in tables.items()}
    rows = []
    for place in tables["episodes"][PLACE].drop_duplicates().itertuples(index=False, name=None):
        own = {name: parts[name].get(place, table[:0]) for name, table in tables.items()}
        evidence = Evidence(own, guides, metric)
        found = own["diagnosis"].reindex(columns=["finding", "text"]).to_numpy().tolist()
        found += resolve_name(spec.diagnose)(evidence) if spec.diagnose else []
        found += [pair for pair in _scripted(evidence) if pair[0] not in dict(found)]
        rows += [(*place, *pair) for pair in found]
    return pd.DataFrame(rows, columns=[*PLACE, "finding", "text"])


def _scripted(evidence: Evidence) -> Iterator[tuple[str, str]]:
    if evidence.tables["summary"]["seeds"].max() < MIN_SEEDS:
        yield "few_seeds", f"No comparison has a verdict below {MIN_SEEDS} seeds. Raise `seeds`."
    elif evidence.scripted_helps:
        yield "scripted_helps", "The scripted guide helps, so this task can show good advice."
    elif evidence.scripted_helps is False:
        yield (
            "scripted_does_not_help",
            "Even the scripted guide is not shown to help, so this task says little about any "
            "model. Add seeds, or try a task on which unguided learning falls short.",
        )
