"""Verdicts at planned looks: an arm stops at the first that decides it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import pandas as pd

from guiderail.stats import statistics, verdicts
from guiderail.stats.design import ENOUGH_SEEDS, Design
from guiderail.stats.spending import thresholds
from guiderail.stats.statistics import ALPHA, Contrast, Sample
from guiderail.stats.terms import Comparison, Metric
from guiderail.stats.verdicts import Samples, Setting

Outcome = Literal["helped", "worse", "no_gain", "not_shown"]
Verdict = Literal["better", "worse", "no_gain", "unclear"]
Pairs = dict[Comparison, tuple[Sample, Sample]]  # an arm's seeds, and its baseline's
ARM = [*Setting._fields, "arm"]


class Decision(NamedTuple):
    """On one arm in one setting, at the look that decided it or else the last that it reached."""

    setting: Setting
    arm: str
    seeds: int
    level: float  # the threshold on p
    contrasts: dict[Comparison, tuple[Contrast, Verdict]]
    outcome: Outcome


def decide(
    at_look: Mapping[int, Samples],
    metrics: Sequence[Metric],
    comparisons: Sequence[Comparison],
    design: Design,
) -> list[Decision]:
    """The arms of a task share the 5%. An arm's comparisons do not: it must pass them all."""
    by_name = {metric.name: metric for metric in metrics}
    found: dict[tuple[Setting, str], Decision] = {}
    first = _arms(at_look[design.looks[0]], comparisons)
    arms_of_task = Counter(setting[:3] for setting, _ in first)
    for nth, look in enumerate(design.looks):
        for key, pairs in _arms(at_look[look], comparisons).items():
            setting, _ = key
            going_on = key in first and (key not in found or found[key].outcome == "not_shown")
            if going_on and pairs.keys() == first[key].keys():
                level = thresholds(design.looks, ALPHA / arms_of_task[setting[:3]])[nth]
                margin = design.margin_of(setting.task)
                judged = {c: _judge(*pairs[c], by_name[c.metric], level, margin) for c in pairs}
                outcome = outcome_of([verdict for _, verdict, _ in judged.values()])
                if outcome == "not_shown" and any(small for *_, small in judged.values()):
                    outcome = "no_gain"
                contrasts = {c: (contrast, verdict) for c, (contrast, verdict, _) in judged.items()}
                found[key] = Decision(*key, look, level, contrasts, outcome)
    return list(found.values())


def outcome_of(verdicts: Sequence[str]) -> Outcome:
    """From an arm's verdicts against its controls."""
    if set(verdicts) == {"better"}:
        return "helped"
    return "worse" if "worse" in verdicts else "not_shown"


def _arms(samples: Samples, comparisons: Sequence[Comparison]) -> dict[tuple[Setting, str], Pairs]:
    arms = defaultdict[tuple[Setting, str], Pairs](dict)
    for setting, wanted, arm, baseline in verdicts.pairs(samples, comparisons):
        if wanted.primary:
            arms[setting, wanted.arm][wanted] = arm, baseline
    return arms


def _judge(
    arm: Sample, baseline: Sample, metric: Metric, level: float, margin: float | None
) -> tuple[Contrast, Verdict, bool]:
    """Also says whether a gain as large as the margin is ruled out."""
    contrast = statistics.contrast(arm, baseline, metric.yes_or_no, weaker=True, alpha=level)
    small = False
    if margin and contrast.low is not None and contrast.high is not None:
        most = -contrast.low if metric.lower_is_better else contrast.high
        # With few seeds, or no spread, an interval may miss a rare success. Newcombe's does not.
        trusted = statistics.counts(metric.yes_or_no, arm, baseline) or all(
            map(statistics.has_spread, (arm, baseline))
        )
        small = most < margin and trusted and min(len(arm), len(baseline)) >= ENOUGH_SEEDS
    if contrast.p < level:
        gained = (contrast.difference < 0) == metric.lower_is_better
        return contrast, "better" if gained else "worse", small
    return contrast, "no_gain" if small else "unclear", small


def places(episodes: pd.DataFrame) -> "pd.Series[float]":
    """Of each row's seed among its arm's, from 1, in the order of their numbers."""
    labels = episodes["seed"].astype(str)
    padded = labels.str.replace(r"\d+", lambda digits: digits[0].zfill(30), regex=True)
    order = pd.Series(pd.factorize(padded, sort=True)[0], episodes.index)
    return order.groupby([episodes[column] for column in ARM]).rank(method="dense")


def decisions(
    episodes: pd.DataFrame,
    metrics: Sequence[Metric],
    comparisons: Sequence[Comparison],
    design: Design,
) -> list[Decision]:
    place = places(episodes)
    seeds = place.groupby([episodes[column] for column in ARM]).transform("max")
    at_look = {
        look: verdicts.seed_means(episodes[(place <= look) & (seeds >= look)], metrics)
        for look in design.looks
    }
    return decide(at_look, metrics, comparisons, design)


def stopped_at(decided: Sequence[Decision]) -> dict[tuple[str, str], int]:
    """By task and backend, the seeds that its slowest arm took."""
    found = defaultdict[tuple[str, str], int](int)
    for decision in decided:
        task = decision.setting.task, decision.setting.backend
        found[task] = max(found[task], decision.seeds)
    return dict(found)


def verdict_rows(decided: Sequence[Decision]) -> Iterator[dict[str, object]]:
    """An interval is at its look's level. `p_adjusted` is below 0.05 where p is below that."""
    for decision in decided:
        for wanted, (contrast, verdict) in decision.contrasts.items():
            yield {
                **wanted.model_dump(),
                **decision.setting._asdict(),
                **contrast._asdict(),
                "seeds": decision.seeds,
                "p_adjusted": min(1.0, contrast.p * ALPHA / decision.level),
                "verdict": verdict,
            }
