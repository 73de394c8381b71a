"""Why a task's verdict came out as it did, and what to try next."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name

import pandas as pd

from guiderail.report.specs import SummarySpec
from guiderail.stats.design import MIN_SEEDS
from guiderail.stats.terms import Metric

PLACE = ["study", "task", "backend"]
GOOD_NEWS = ("learned", "scripted_helps", "student")  # findings that need no heed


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

    def scripted_arms(self, *, helping: bool) -> list[str]:
        """The scripted arms that were tested against unguided, with one result or the other.

        Args:
            helping: Whether to give those that are better, or the rest.
        """
        rows = self.against_unguided("scripted", self.metric.name)
        rows = rows[(rows["seeds"] >= MIN_SEEDS) & ~rows["arm"].isin(self.controls)]
        better = (rows["verdict"] == "better").groupby(rows["arm"], sort=False).all()
        return list(better.index[better == helping])

    @property
    def scripted_helps(self) -> bool | None:
        """Whether some scripted arm beats unguided. None if that was not tested."""
        if self.scripted_arms(helping=True):
            return True
        return False if self.scripted_arms(helping=False) else None

    @property
    def controls(self) -> set[str]:
        """The arms that a model must beat."""
        rows = self.tables["verdicts"]
        return set(rows["baseline"][rows["primary"].astype(bool)])


def diagnose(spec: SummarySpec, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Findings that the stages wrote come first. A study's own replace those of the same name."""
    guides = {arm.name: str(arm.guide) for arm in spec.arms}
    metric = next(metric for metric in spec.metrics if metric.primary)
    parts = {name: dict(iter(table.groupby(PLACE))) for name, table in tables.items()}
    rows = []
    for place in tables["episodes"][PLACE].drop_duplicates().itertuples(index=False, name=None):
        of_task = {name: parts[name].get(place, table[:0]) for name, table in tables.items()}
        evidence = Evidence(of_task, guides, metric)
        found = of_task["diagnosis"].reindex(columns=["finding", "text"]).to_numpy().tolist()
        if unused := ", ".join(f"`{key}`" for key in spec.unused_keys):
            found.append(("unused_keys", f"These keys had no effect on any arm: {unused}."))
        found += resolve_name(spec.diagnose)(evidence) if spec.diagnose else []
        found += [pair for pair in of_scripted_arms(evidence) if pair[0] not in dict(found)]
        if (evidence.against_unguided("model", metric.name)["verdict"] == "better").any():
            # The model has then shown that advice can help here.
            found = [pair for pair in found if pair[0] != "scripted_does_not_help"]
        rows += [(*place, *pair) for pair in found]
    return pd.DataFrame(rows, columns=[*PLACE, "finding", "text"])


def of_scripted_arms(evidence: Evidence) -> Iterator[tuple[str, str]]:
    if evidence.tables["summary"]["seeds"].max() < MIN_SEEDS:
        yield "few_seeds", f"No comparison has a verdict below {MIN_SEEDS} seeds. Raise `seeds`."
        return
    if helping := evidence.scripted_arms(helping=True):
        who = "The scripted guide helps"
        if evidence.scripted_arms(helping=False):
            who += f" in {', '.join(helping)}"
        yield "scripted_helps", f"{who}, so this task can show good advice."
    if idle := evidence.scripted_arms(helping=False):
        if helping:
            text = (
                f"The scripted guide is not shown to help in {', '.join(idle)}, so this task says "
                "little about a model that guides in that way."
            )
            yield "some_scripts_do_not_help", text
        else:
            cure = "Add seeds, or try a task on which unguided learning falls short."
            yield "scripted_does_not_help", f"Even the scripted guide is not shown to help. {cure}"
