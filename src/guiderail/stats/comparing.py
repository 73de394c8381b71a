"""Verdicts for results that came from anywhere."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from guiderail.errors import GuiderailError, suggest
from guiderail.io.settings import Settings, fault_in_words
from guiderail.io.text import plain, read_text
from guiderail.io.user_table import MAX_BYTES, heading_of
from guiderail.stats import direction, looks, overall, verdicts
from guiderail.stats.design import Design, Looks, Margin
from guiderail.stats.layout import Layout, episodes_in
from guiderail.stats.readers.charts import as_chart, read_chart
from guiderail.stats.readers.folders import read_folders
from guiderail.stats.readers.tables import read_table
from guiderail.stats.terms import Comparison, Metric
from guiderail.stats.verdicts import Samples, Setting

VALUE = "value"
FOR_CURVES, FOR_TABLES = ("step", "window"), ("task", "condition", "pool", "last", "arm", "seed")

log = logging.getLogger(__name__)


class _Planned(Settings):
    looks: Looks | None
    margin: Margin | None


@dataclass(frozen=True)
class Compared:
    episodes: pd.DataFrame
    metric: Metric  # its column is `VALUE`, and its meaning is the user's name for it
    comparisons: list[Comparison]
    design: Design
    verdicts: pd.DataFrame

    def samples(self, seeds: float = float("inf")) -> Samples:
        return verdicts.seed_means(
            self.episodes[looks.places(self.episodes) <= seeds], [self.metric]
        )

    def over_tasks(self) -> pd.DataFrame:
        if (rows := self.overall).empty:
            raise GuiderailError("one verdict over all tasks needs several, with three seeds each")
        return rows

    @property
    def overall(self) -> pd.DataFrame:
        first = self.design.looks[0]
        rows = overall.judge(self.samples(first), [self.metric], self.comparisons, first)
        return rows.assign(metric=self.metric.meaning)


def compare(
    paths: Sequence[Path],
    metric: str | None,
    baseline: str,
    lower_is_better: bool | None = None,
    layout: Layout | None = None,
    text: str | None = None,  # the table, if it is not in that file
    *,
    at_looks: Sequence[int] | None = None,
    margin: float | None = None,
) -> Compared:
    """Every arm against the baseline. The arms of a task share the 5%."""
    try:
        planned = _Planned.model_validate({"looks": at_looks, "margin": margin})
    except ValidationError as errors:
        raise GuiderailError(fault_in_words(errors)) from None
    episodes, name = _read(paths, metric, baseline, layout or Layout(), text)
    path, arms = paths[0], episodes["arm"].unique()
    fitting = [a for a in arms if a.casefold() == baseline.casefold()]
    fitting = fitting or [arm for arm in arms if heading_of(arm) == heading_of(baseline)]
    if len(fitting) != 1:
        raise GuiderailError(f"{path}: has no arm '{baseline}'; {suggest(baseline, set(arms))}")
    (baseline,) = fitting
    lower = direction.lower_is_better(name, lower_is_better)
    measure = Metric(name=VALUE, meaning=name, lower_is_better=lower, yes_or_no=True)
    samples = verdicts.seed_means(episodes, [measure])
    for setting in (
        setting for setting, found in samples.items() if (baseline, VALUE) not in found
    ):
        log.warning("%s has no arm '%s', so no verdict", _named(setting), baseline)
    comparisons = [
        Comparison(arm=arm, baseline=baseline, metric=VALUE, primary=True)
        for arm in arms
        if arm != baseline
    ]
    table = verdicts.judge(samples, [measure], comparisons)
    if table.empty:
        raise GuiderailError(f"{path}: has no other arm on the same task as '{baseline}'")
    design = Design(looks=planned.looks or (looks.places(episodes).max(),), margin=planned.margin)
    if planned.looks:
        decided = looks.decisions(episodes, [measure], comparisons, design)
        _check_reached(path, table, decided, design)
        table = verdicts.as_table(looks.verdict_rows(decided), [measure])
    elif planned.margin:
        decided = looks.decide({design.looks[0]: samples}, [measure], comparisons, design)
        table = verdicts.as_table(looks.verdict_rows(decided), [measure]).assign(
            seeds=table["seeds"]
        )
    return Compared(episodes, measure, comparisons, design, table.assign(metric=name))


def _read(
    paths: Sequence[Path], metric: str | None, baseline: str, layout: Layout, text: str | None
) -> tuple[pd.DataFrame, str]:
    if text is None and all(path.is_dir() for path in paths):
        _refuse(paths[0], layout, FOR_TABLES, "a table, whose columns it names")
        table, name = read_folders(paths, metric, baseline, layout)
        return episodes_in(table, VALUE, Layout()), name
    path, *others = paths
    if others:
        odd = next(path for path in paths if not path.is_dir())
        raise GuiderailError(f"{odd}: is no folder; give one table, or any number of folders")
    text = read_text(path, MAX_BYTES) if text is None else text
    if chart := as_chart(path, text):
        _refuse(path, layout, FOR_TABLES, "a table of runs, and this is a W&B chart's export")
        table, name = read_chart(chart, metric, baseline, layout)
        return episodes_in(table, VALUE, Layout()), name
    _refuse(path, layout, FOR_CURVES, "folders of logs, or a W&B chart; see `--last step`")
    table, column = read_table(path, metric, baseline, layout, text)
    return episodes_in(table, column, layout), metric or column


def _refuse(path: Path, layout: Layout, flags: Sequence[str], meant_for: str) -> None:
    for flag in flags:
        if getattr(layout, flag):
            raise GuiderailError(f"{path}: --{flag} is for {meant_for}")


def _named(setting: Sequence[str]) -> str:
    return plain("/".join(filter(None, setting)))


def _check_reached(
    path: Path, table: pd.DataFrame, decided: list[looks.Decision], design: Design
) -> None:
    by_arm = {(*decision.setting, decision.arm): decision for decision in decided}
    for *arm, seeds in table[[*Setting._fields, "arm", "seeds"]].to_numpy().tolist():
        if not (decision := by_arm.get(tuple(arm))):
            raise GuiderailError(
                f"{path}: {_named(arm)} or its baseline has {seeds} seeds, and the first look is "
                f"at {design.looks[0]}; run more before you look"
            )
        later = [look for look in design.looks if look > decision.seeds]
        if decision.outcome == "not_shown" and later:
            log.warning(
                "%s is not decided yet; the next look is at %d seeds", _named(arm), later[0]
            )
