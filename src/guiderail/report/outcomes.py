"""What a study's tables say of each model arm, gathered for the report and for sentences."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd

from guiderail.report.decisions import Tables
from guiderail.report.display import varying
from guiderail.report.specs import ArmSpec, SummarySpec
from guiderail.report.terms import readable
from guiderail.stats import looks, statistics
from guiderail.stats.design import ENOUGH_SEEDS
from guiderail.stats.statistics import ALPHA, Sample
from guiderail.stats.terms import Metric
from guiderail.stats.verdicts import Setting, seed_means

ANSWERS = {
    "not_shown": "Inconclusive",
    "uninformative": "Uninformative",
    "no_gain": "No gain",
    "worse": "Did worse",
    "matched": "Matched",
    "could_be_luck": "Could be luck",
    "helped": "Helped",
    "mixed": "Mixed",  # of an arm whose tasks have different outcomes
}
NEEDED = {"none": "unguided", "scrambled": "scrambled"}  # the controls, by their guides


@dataclass(frozen=True)
class Gap:
    """A model arm against one control: a row of `verdicts.csv`."""

    control: ArmSpec
    control_mean: float
    difference: float
    low: float | None
    high: float | None
    p: float | None  # None where no test ran
    verdict: str
    findable: float | None  # the least gain that these seeds could have shown, if one is possible

    @property
    def is_withheld(self) -> bool:
        """Whether it passes the test, but a rare success of the control could make it up."""
        return self.verdict not in ("better", "worse") and self.p is not None and self.p < ALPHA


@dataclass(frozen=True)
class Outcome:
    """A model arm on one task: a row of `decisions.csv`."""

    task: str
    where: str  # whatever tells it from the study's other settings
    condition: str
    answer: str  # a key of `ANSWERS`
    seeds: int
    budget: str  # of a run, in words
    mean: float
    sureness: float  # of the intervals
    margin: float | None
    seeds_to_decide: int | None
    luck: float | None
    fidelity_luck: float | None
    matched_by: str
    gaps: tuple[Gap, ...]
    references: dict[str, float]  # the mean of each scripted arm that guides in the same way

    @property
    def is_first_look(self) -> bool:
        return self.seeds < ENOUGH_SEEDS

    @property
    def missing_controls(self) -> list[str]:
        guides = {gap.control.guide for gap in self.gaps}
        return [name for guide, name in NEEDED.items() if guide not in guides]


@dataclass(frozen=True)
class Verdict:
    """A model arm on all its tasks."""

    arm: ArmSpec
    label: str
    metric: Metric
    outcomes: tuple[Outcome, ...]
    guidance: Any  # its row of `guidance.csv`

    @property
    def tally(self) -> list[tuple[str, int]]:
        """The commonest answer first."""
        counts = Counter(outcome.answer for outcome in self.outcomes)
        return sorted(counts.items(), key=lambda pair: (-pair[1], list(ANSWERS).index(pair[0])))

    @property
    def answer(self) -> str:
        return "mixed" if self.tally[1:] else self.tally[0][0]

    @property
    def by_control(self) -> dict[str, list[Gap]]:
        found: dict[str, list[Gap]] = {}
        for gap in (gap for outcome in self.outcomes for gap in outcome.gaps):
            found.setdefault(gap.control.name, []).append(gap)
        return found


def verdicts_of(spec: SummarySpec, tables: Tables) -> list[Verdict]:
    episodes, place = tables["episodes"], looks.places(tables["episodes"])
    at_look = cache(lambda seeds: seed_means(episodes[place <= seeds], spec.metrics))
    arms = {arm.name: arm for arm in spec.arms}
    metrics = {metric.name: metric for metric in spec.metrics}
    primary = tables["verdicts"][tables["verdicts"]["primary"].astype(bool)]
    comparisons, fields = primary.groupby(looks.ARM), varying(primary)
    if fields == ["condition"]:  # which alone would read as the name of a task
        fields.insert(0, "task")
    steps = episodes.reindex(columns=["task", "arm", "training_steps"])
    taken = steps.groupby(["task", "arm"])["training_steps"].max()
    found: dict[tuple[str, str], list[Outcome]] = {}
    for row in tables["decisions"].to_dict("records"):
        setting, metric = Setting(*(row[f] for f in Setting._fields)), metrics[row["metric"]]
        samples = at_look(row["seeds"] if len(spec.design.looks) > 1 else place.max())[setting]
        model = samples[row["arm"], metric.name]
        gaps = (
            _gap(
                gap,
                arms[gap["baseline"]],
                model,
                samples[gap["baseline"], metric.name],
                metric,
                row["level"],
            )
            for gap in comparisons.get_group((*setting, row["arm"])).to_dict("records")
        )
        outcome = Outcome(
            task=setting.task,
            where=where([getattr(setting, field) for field in fields]),
            condition=readable(setting.condition),
            answer=row["outcome"],
            seeds=row["seeds"],
            budget=_budget(spec.budget_of(setting.task), taken.get((setting.task, row["arm"]))),
            mean=float(model.mean()),
            sureness=1 - row["level"],
            margin=_or_none(row["margin"]),
            seeds_to_decide=_or_none(row["seeds_to_decide"]),
            luck=_or_none(row["luck"]),
            fidelity_luck=_or_none(row["fidelity_luck"]),
            matched_by=_or_none(row["matched_by"]) or "",
            gaps=tuple(gaps),
            references={
                name: float(samples[name, metric.name].mean())
                for name in spec.references.get(row["arm"], ())
                if (name, metric.name) in samples
            },
        )
        found.setdefault((row["arm"], metric.name), []).append(outcome)
    guidance = tables["guidance"].set_index("arm")
    return [
        Verdict(arms[name], spec.label_of(name), metrics[metric], tuple(tasks), guidance.loc[name])
        for (name, metric), tasks in found.items()
    ]


def _budget(given: str, taken: float | None) -> str:
    """A learner that takes whole rollouts may go past its budget."""
    if _or_none(taken) is None or given.startswith(f"{taken:,.0f} "):
        return given
    return f"{given} ({taken:,.0f} taken)"


def where(names: list[str]) -> str:
    task, *rest = map(readable, names or [""])
    return " ".join([task, *(f"({name})" for name in rest)])


def _gap(
    row: Any, control: ArmSpec, model: Sample, baseline: Sample, metric: Metric, level: float
) -> Gap:
    gain = statistics.smallest_gain(
        model, baseline, metric.yes_or_no, metric.lower_is_better, level
    )
    best = metric.limits[not metric.lower_is_better]
    if (
        gain is not None
        and best is not None
        and gain > abs(best - baseline.mean()) * (1 + statistics.TIE)
    ):
        gain = None
    ends = _or_none(row["low"]), _or_none(row["high"])
    p = None if row["test"] == "none" else row["p_adjusted"]
    figures = row["difference"], *ends, p, row["verdict"]
    return Gap(control, float(baseline.mean()), *figures, gain)


def _or_none(value: Any) -> Any:
    return None if pd.isna(value) else value
