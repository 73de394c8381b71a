"""The comparisons that decide whether a model helped."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from guiderail.stats.terms import Comparison, Metric
from guiderail.study.config import A, StudyConfig


def against_controls(
    config: StudyConfig[A], metrics: Sequence[Metric], like: Callable[[A], object] = lambda _: None
) -> list[Comparison]:
    """Every arm against the first unguided one, and each model arm against its scrambled twin.

    An uncorrupted model arm's comparisons on the primary metric are primary, and no others.

    Args:
        config: The study's.
        metrics: Those to compare on.
        like: An unguided arm is a control only for arms on which this gives the same value.
    """
    arms = config.arms_to_run
    unguided, twins = unguided_arms(config, like), defaultdict(list)
    for name, arm in arms.items():
        twins[arm.of].append(name)
    return [
        Comparison(
            arm=name,
            baseline=baseline,
            metric=metric.name,
            primary=metric.primary and arm.guide == "model" and not arm.corrupted,
        )
        for metric in metrics
        for name, arm in arms.items()
        for baseline in (unguided.get(like(arm)), *twins[name])
        if baseline and baseline != name
    ]


def unguided_arms(config: StudyConfig[A], like: Callable[[A], object]) -> dict[object, str]:
    """The name of the first unguided arm for each value of `like`.

    Args:
        config: The study's.
        like: As in `against_controls`.
    """
    arms = reversed(config.arms_to_run.items())
    return {like(arm): name for name, arm in arms if arm.guide == "none"}
