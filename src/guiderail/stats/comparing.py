"""Verdicts for results that came from anywhere."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from guiderail.errors import GuiderailError
from guiderail.io.settings import Settings, fault_in_words
from guiderail.io.text import plain, read_text
from guiderail.io.user_table import MAX_BYTES
from guiderail.stats import direction, looks, overall, verdicts
from guiderail.stats.design import Design, Looks, Margin
from guiderail.stats.readers.charts import as_chart, read_chart
from guiderail.stats.readers.folders import read_folders
from guiderail.stats.readers.layout import Layout, curves_in, episodes_in
from guiderail.stats.readers.tables import read_table
from guiderail.stats.roles import Marked, analysis_of, arm_named
from guiderail.stats.speedup import speedups
from guiderail.stats.terms import Analysis, Metric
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
    baseline: str
    analysis: Analysis
    decisions: list[looks.Decision]
    verdicts: pd.DataFrame
    curves: pd.DataFrame | None  # of logs, a chart, or a table with a column for steps

    @property
    def has_controls(self) -> bool:
        """Whether it says if a model helped, and not only which arms beat the baseline."""
        return _has_controls(self.analysis)

    def samples(self, seeds: float = float("inf")) -> Samples:
        return verdicts.seed_means(
            self.episodes[looks.places(self.episodes) <= seeds], [self.metric]
        )

    def table(self, *, overall: bool, speedup: bool, threshold: float | None) -> pd.DataFrame:
        """The one that the caller asked for. A threshold asks for speed-ups."""
        if not (speedup or threshold is not None):
            return self.over_tasks() if overall else self.verdicts
        if overall:
            raise GuiderailError("a speed-up is for each task, so leave out `overall`")
        if (rows := self.speedups(threshold)).empty:
            log.warning("no arm clearly improves on its start, so there is no speed-up")
        return rows

    def speedups(self, threshold: float | None = None) -> pd.DataFrame:
        """Of each comparison, in the tasks where some arm has learned."""
        if self.curves is None:
            raise GuiderailError(
                "a speed-up needs curves: give logs, or name a table's steps with `--last step`"
            )
        curves = self.curves.rename(columns={VALUE: "return"})
        curves = curves.assign(**{name: "" for name in Setting._fields if name not in curves})
        pairs = self.verdicts[["arm", "baseline"]].itertuples(index=False, name=None)
        return speedups(curves, pairs, {}, {"": threshold}, self.metric.sign)

    def over_tasks(self) -> pd.DataFrame:
        if (rows := self.overall).empty:
            raise GuiderailError("one verdict over all tasks needs several, with three seeds each")
        return rows

    @property
    def overall(self) -> pd.DataFrame:
        rows = overall.judge(self.samples(self.analysis.design.looks[0]), self.analysis, {})
        rows = rows if self.has_controls else rows.drop(columns=["outcome", "matched_by"])
        return rows.assign(metric=self.metric.meaning)


def _has_controls(analysis: Analysis) -> bool:
    baselines = {one.baseline for one in analysis.comparisons}
    return len(baselines) > 1 or any(analysis.references.values())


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
    marked: Marked | None = None,
) -> Compared:
    """Every arm against the baseline. The arms of a task share the 5%."""
    try:
        planned = _Planned.model_validate({"looks": at_looks, "margin": margin})
    except ValidationError as errors:
        raise GuiderailError(fault_in_words(errors)) from None
    episodes, curves, name = _read(paths, metric, baseline, layout or Layout(), text)
    path, arms, marked = paths[0], list(episodes["arm"].unique()), marked or Marked()
    lower = direction.lower_is_better(name, lower_is_better)
    measure = Metric(name=VALUE, meaning=name, lower_is_better=lower, yes_or_no=True)
    design = Design(looks=planned.looks or (looks.places(episodes).max(),), margin=planned.margin)
    try:
        baseline = arm_named(baseline, arms)
        analysis = analysis_of(arms, baseline, marked, measure, design)
    except GuiderailError as error:
        raise GuiderailError(f"{path}: {error}") from None
    samples = verdicts.seed_means(episodes, [measure])
    for setting in (one for one, found in samples.items() if (baseline, VALUE) not in found):
        log.warning("%s has no arm '%s', so no verdict", _named(setting), baseline)
    if planned.looks:
        _require_first_look(path, samples, analysis)
    decided = looks.decisions(episodes, analysis, {})
    table = looks.verdict_table(decided, samples, analysis).assign(metric=name)
    if not (table["baseline"] == baseline).any():
        raise GuiderailError(f"{path}: has no other arm on the same task as '{baseline}'")
    for one in (one for one in decided if not one.ruling.is_final and one.look < design.looks[-1]):
        arm, later = _named([*one.setting, one.arm]), design.looks[design.looks.index(one.look) + 1]
        log.warning("%s is not decided yet; the next look is at %d seeds", arm, later)
    if _has_controls(analysis):
        table = _with_outcomes(table, decided)
    if not any(marked):  # a row for each arm, whatever its name
        table = table[table["baseline"] == baseline].reset_index(drop=True)
    return Compared(episodes, measure, baseline, analysis, decided, table, curves)


def _with_outcomes(table: pd.DataFrame, decided: list[looks.Decision]) -> pd.DataFrame:
    rows = [
        (*one.setting, one.arm, one.ruling.outcome, one.luck.of_scores, one.ruling.matched_by)
        for one in decided
    ]
    outcomes = pd.DataFrame(rows, columns=[*looks.ARM, "outcome", "luck", "matched_by"])
    table = table.merge(outcomes.astype({"luck": float}), how="left", on=looks.ARM)
    return table.fillna({"outcome": "", "matched_by": ""})


def _read(
    paths: Sequence[Path], metric: str | None, baseline: str, layout: Layout, text: str | None
) -> tuple[pd.DataFrame, pd.DataFrame | None, str]:
    if text is None and all(path.is_dir() for path in paths):
        _refuse(paths[0], layout, FOR_TABLES, "a table, whose columns it names")
        (table, curves), name = read_folders(paths, metric, baseline, layout)
        return episodes_in(table, VALUE, Layout()), curves, name
    path, *others = paths
    if others:
        odd = next(path for path in paths if not path.is_dir())
        raise GuiderailError(f"{odd}: is no folder; give one table, or any number of folders")
    text = read_text(path, MAX_BYTES) if text is None else text
    if chart := as_chart(path, text):
        _refuse(path, layout, FOR_TABLES, "a table of runs, and this is a W&B chart's export")
        (table, curves), name = read_chart(chart, metric, baseline, layout)
        return episodes_in(table, VALUE, Layout()), curves, name
    _refuse(path, layout, FOR_CURVES, "folders of logs, or a W&B chart; see `--last step`")
    table, column = read_table(path, metric, baseline, layout, text)
    episodes = episodes_in(table, column, layout)
    return episodes, curves_in(table, column, layout) if layout.last else None, metric or column


def _refuse(path: Path, layout: Layout, flags: Sequence[str], meant_for: str) -> None:
    for flag in flags:
        if getattr(layout, flag):
            raise GuiderailError(f"{path}: --{flag} is for {meant_for}")


def _named(setting: Sequence[str]) -> str:
    return plain("/".join(filter(None, setting)))


def _require_first_look(path: Path, samples: Samples, analysis: Analysis) -> None:
    first = analysis.design.looks[0]
    for setting, wanted, *both in verdicts.pairs(samples, analysis.comparisons):
        if wanted.primary and (seeds := min(map(len, both))) < first:
            raise GuiderailError(
                f"{path}: {_named([*setting, wanted.arm])} or its baseline has {seeds} seeds, and "
                f"the first look is at {first}; run more before you look"
            )
