"""The comparisons that decide whether a model helped."""

from collections.abc import Callable, Sequence

from guiderail.report.terms import Comparison, Metric
from guiderail.study.config import A, StudyConfig


def against_controls(
    config: StudyConfig[A], metrics: Sequence[Metric], like: Callable[[A], object] = lambda _: None
) -> list[Comparison]:
    """Every arm against the first unguided one, and each model arm against its scrambled twin.

    An uncorrupted model arm's comparisons on the primary metric are primary, and no others.
    An unguided arm is a control only for arms on which `like` gives the same value.
    """
    arms = config.arms_to_run
    unguided = {like(arm): [name] for name, arm in reversed(arms.items()) if arm.guide == "none"}
    return [
        Comparison(
            arm=name,
            baseline=baseline,
            metric=metric.name,
            primary=metric.primary and arm.guide == "model" and not arm.corrupted,
        )
        for metric in metrics
        for name, arm in arms.items()
        for baseline in unguided.get(like(arm), [])
        + [twin for twin in arms if arms[twin].of == name]
        if baseline != name
    ]
