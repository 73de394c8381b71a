"""From episodes to one number a seed, and from those to summaries and verdicts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from guiderail.errors import GuiderailError
from guiderail.stats import statistics
from guiderail.stats.statistics import ALPHA, Sample
from guiderail.stats.terms import Comparison, Metric

LARGEST = 1e100  # squares of larger values could overflow


class Setting(NamedTuple):
    """Rows are never pooled across any of these."""

    study: str
    task: str
    backend: str
    condition: str


SUMMARY = [*Setting._fields, "arm", "metric", "seeds", "mean", "low", "high"]
VERDICTS = [
    *Setting._fields,
    *("arm", "baseline", "metric", "primary", "seeds", "difference", "low", "high"),
    *("test", "p", "p_adjusted", "verdict"),
]

Samples = dict[Setting, dict[tuple[str, str], Sample]]  # then by arm and metric


def seed_means(episodes: pd.DataFrame, metrics: Sequence[Metric]) -> Samples:
    """The seed is the unit of evidence, so episodes are averaged within it first."""
    names = [metric.name for metric in metrics]
    run = [episodes[column] for column in (*Setting._fields, "arm", "seed")]
    values = episodes.reindex(columns=names).astype(float)
    absent = values.isna().groupby(run).transform("all") & [metric.optional for metric in metrics]
    absent |= values.isna() & [metric.partial for metric in metrics]
    for row, column in np.argwhere(~((values.abs() <= LARGEST) | absent).to_numpy())[:1]:
        arm, seed = episodes["arm"].iloc[row], episodes["seed"].iloc[row]
        value = values.iloc[row, column]
        raise GuiderailError(f"arm '{arm}', seed {seed}: '{names[column]}' diverged to {value}")
    means = values.groupby(run, sort=False).mean()
    found: dict[Setting, dict[tuple[str, str], list[float]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for (*setting, arm, _), row in zip(means.index, means.to_numpy(), strict=True):
        for name, mean in zip(names, row, strict=True):
            if not np.isnan(mean):
                found[Setting(*setting)][arm, name].append(mean)
    return {s: {key: np.array(v) for key, v in arms.items()} for s, arms in found.items()}


def summarise(samples: Samples, metrics: Sequence[Metric]) -> pd.DataFrame:
    kinds = {metric.name: (metric.yes_or_no, metric.share, metric.bounds) for metric in metrics}
    rows = [
        (*setting, arm, metric, len(sample), *statistics.estimate(sample, *kinds[metric]))
        for setting, arms in samples.items()
        for (arm, metric), sample in arms.items()
    ]
    return pd.DataFrame(rows, columns=SUMMARY)


def judge(
    samples: Samples, metrics: Sequence[Metric], comparisons: Sequence[Comparison]
) -> pd.DataFrame:
    """A row a comparison, in every setting that has both its arms."""
    by_name = {metric.name: metric for metric in metrics}
    rows = list(_contrasts(samples, by_name, comparisons))
    families = defaultdict(list)
    for row in rows:
        if row["primary"]:
            families[row["study"], row["task"], row["backend"]].append(row)
    for family in families.values():
        _correct(family)
    for row in rows:
        gained = (row["difference"] < 0) == by_name[row["metric"]].lower_is_better
        sure = row["p_adjusted"] < ALPHA
        row["verdict"] = ("better" if gained else "worse") if sure else "unclear"
    return as_table(rows, metrics)


def as_table(rows: Iterable[dict[str, Any]], metrics: Sequence[Metric]) -> pd.DataFrame:
    """Two shares differ by 1 at most."""
    shares = {metric.name for metric in metrics if metric.share}

    def bounded(row: dict[str, Any]) -> dict[str, Any]:
        if row["metric"] not in shares or row["low"] is None:
            return row
        return row | {"low": max(row["low"], -1.0), "high": min(row["high"], 1.0)}

    return pd.DataFrame(map(bounded, rows), columns=VERDICTS)


def _correct(family: list[dict[str, Any]]) -> None:
    """Holm's correction. Where each row's weaker test gives other verdicts, those tests stand."""
    adjusted = statistics.holm([row["p"] for row in family])
    weaker = statistics.holm([row["weaker"].p for row in family])
    overruled = any(p < ALPHA <= q for p, q in zip(adjusted, weaker, strict=True))
    for row, p in zip(family, weaker if overruled else adjusted, strict=True):
        row.update(row["weaker"]._asdict() if overruled else {}, p_adjusted=p)


def pairs(
    samples: Samples, comparisons: Sequence[Comparison]
) -> Iterator[tuple[Setting, Comparison, Sample, Sample]]:
    """Each comparison, in every setting that has both its arms."""
    for setting, arms in samples.items():
        for wanted in comparisons:
            arm = arms.get((wanted.arm, wanted.metric))
            baseline = arms.get((wanted.baseline, wanted.metric))
            if arm is None or baseline is None or wanted.condition not in (None, setting.condition):
                continue
            yield setting, wanted, arm, baseline


def _contrasts(
    samples: Samples, metrics: dict[str, Metric], comparisons: Sequence[Comparison]
) -> Iterator[dict[str, Any]]:
    for setting, wanted, arm, baseline in pairs(samples, comparisons):
        test = partial(statistics.contrast, arm, baseline, metrics[wanted.metric].yes_or_no)
        contrast = test()
        yield {
            **wanted.model_dump(),
            **setting._asdict(),
            **contrast._asdict(),
            "seeds": min(len(arm), len(baseline)),
            "p_adjusted": contrast.p,
            "weaker": test(weaker=True),
        }
