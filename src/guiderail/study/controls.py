"""The comparisons that decide whether a model helped."""

from collections.abc import Sequence
from typing import Any

from guiderail.report.terms import Comparison, Metric
from guiderail.study.config import StudyConfig


def against_controls(config: StudyConfig[Any], metrics: Sequence[Metric]) -> list[Comparison]:
    """Every arm against the first unguided one, and each model arm against its scrambled twin.

    A model arm's comparisons on the primary metric are primary. The rest are exploratory.
    """
    arms = config.arms_to_run
    unguided = [name for name, arm in arms.items() if arm.guide == "none"][:1]
    return [
        Comparison(
            arm=name,
            baseline=baseline,
            metric=metric.name,
            primary=metric.primary and arm.guide == "model",
        )
        for metric in metrics
        for name, arm in arms.items()
        for baseline in unguided + [twin for twin in arms if arms[twin].of == name]
        if baseline != name
    ]
