"""Verdicts for a table that came from anywhere."""

import logging
from pathlib import Path

import pandas as pd

from guiderail.errors import GuiderailError, suggest
from guiderail.stats.layout import Layout, read_episodes
from guiderail.stats.terms import Comparison, Metric
from guiderail.stats.verdicts import judge, seed_means

log = logging.getLogger(__name__)


def compare(
    path: Path,
    metric: str,
    baseline: str,
    lower_is_better: bool = False,
    layout: Layout | None = None,
    text: str | None = None,  # the table, if it is not in that file
) -> pd.DataFrame:
    """Every arm against the baseline. Holm's correction covers the arms of a task."""
    episodes = read_episodes(path, metric, layout or Layout(), text)
    arms = episodes["arm"].unique()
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
