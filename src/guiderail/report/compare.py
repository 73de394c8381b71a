"""Verdicts for a table that came from anywhere."""

import logging
import re
from pathlib import Path

import pandas as pd

from guiderail.errors import GuiderailError, suggest
from guiderail.report.terms import Comparison, Metric
from guiderail.report.verdicts import Setting, judge, seed_means
from guiderail.user_table import UserTable, read_user_table

TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")

log = logging.getLogger(__name__)


def compare(path: Path, metric: str, baseline: str, lower_is_better: bool = False) -> pd.DataFrame:
    """Every arm against the baseline. Holm's correction covers the arms of a task."""
    table = read_user_table(path, ["arm", "seed", metric])
    settings = {c: _names(table, c, table.texts(c)) if c in table else "" for c in Setting._fields}
    arms = _names(table, "arm", table.filled("arm"))
    if arms[-1].casefold().rstrip(":") in TOTALS and arms.count(arms[-1]) == 1:
        raise table.fault(len(arms) - 1, f"'{arms[-1]}' looks like no arm; delete a row of totals")
    # A spreadsheet may turn seed 7 into 7.0, or drop the zeros of 007.
    seeds = [re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", seed) for seed in table.filled("seed")]
    episodes = pd.DataFrame(settings | {"arm": arms, "seed": seeds, "value": table.numbers(metric)})

    known = {arm.casefold(): arm for arm in arms}
    if baseline.casefold() not in known:
        raise GuiderailError(f"{path}: has no arm '{baseline}'; {suggest(baseline, set(arms))}")
    baseline = known.pop(baseline.casefold())
    measure = Metric(name="value", meaning=metric, lower_is_better=lower_is_better, yes_or_no=True)
    samples = seed_means(episodes, [measure])
    for setting, found in samples.items():
        if (baseline, measure.name) not in found:
            log.warning(
                "%s has no arm '%s', so no verdict", "/".join(filter(None, setting)), baseline
            )
    comparisons = [
        Comparison(arm=arm, baseline=baseline, metric=measure.name, primary=True)
        for arm in known.values()
    ]
    verdicts = judge(samples, [measure], comparisons)
    if verdicts.empty:
        raise GuiderailError(f"{path}: has no other arm on the same task as '{baseline}'")
    return verdicts.assign(metric=metric)


def _names(table: UserTable, column: str, cells: list[str]) -> list[str]:
    """Names that differ only in case may be one thing or two, so they are never guessed at."""
    first: dict[str, str] = {}
    for row, cell in enumerate(cells):
        if (other := first.setdefault(cell.casefold(), cell)) != cell:
            raise table.fault(row, f"{column} '{cell}' is also spelled '{other}'; use one spelling")
    return cells
