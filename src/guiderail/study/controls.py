"""The comparisons that decide whether a model helped."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations

from guiderail.stats.terms import Comparison, Metric
from guiderail.study.arms import Arm
from guiderail.study.config import A, StudyConfig

RIVALS_DIFFER_IN = {"model"}, {"prompt", "prompts", "instruction"}


def against_controls(
    config: StudyConfig[A],
    metrics: Sequence[Metric],
    like: Callable[[A], object] = lambda _: None,
    *,
    paired: bool = False,
) -> list[Comparison]:
    """Every arm against plain unguided, and each model arm against all its controls.

    Those are the unguided arms, the arms marked `control`, and its own blind and scrambled twins.
    An uncorrupted model arm's comparisons on the primary metric are primary, and no others.
    Such arms are also compared with each other, where only their model or their prompt differs.

    Args:
        metrics: Those to compare on.
        like: An unguided arm is a control only for arms on which this gives the same value.
        paired: Whether all arms of a seed share its draw of maps, or of a policy.
    """
    arms = config.arms_to_run
    plain, twins = unguided_arms(config, like), defaultdict(list)
    for name, arm in arms.items():
        twins[arm.of].append(name)
    shared = {name: arm for name, arm in arms.items() if arm.guide == "none" or arm.control}

    def is_judged(arm: A) -> bool:
        return arm.guide == "model" and not (arm.corrupted or arm.control)

    def baselines(name: str, arm: A) -> list[str | None]:
        others = (other for other, one in shared.items() if one.control or like(one) == like(arm))
        return [plain.get(like(arm)), *(others if is_judged(arm) else ()), *twins[name]]

    controls = {name: dict.fromkeys(baselines(name, arm)) for name, arm in arms.items()}
    compared = partial(Comparison, paired=paired)
    between_models = [
        compared(arm=later, baseline=earlier, metric=metric.name, primary=False, rival=True)
        for metric in metrics
        if metric.primary
        for earlier, later in _rivals({n: arm for n, arm in arms.items() if is_judged(arm)})
    ]
    return [
        compared(
            arm=name,
            baseline=baseline,
            metric=metric.name,
            primary=metric.primary and is_judged(arm),
        )
        for metric in metrics
        for name, arm in arms.items()
        for baseline in controls[name]
        if baseline and baseline != name
    ] + between_models


def _rivals(arms: Mapping[str, Arm]) -> Iterator[tuple[str, str]]:
    """The pairs that differ only in their model, or only in their words."""
    for keys in RIVALS_DIFFER_IN:
        groups = defaultdict[str, dict[str, str]](dict)
        for name, arm in arms.items():
            rest = arm.model_dump_json(exclude={*keys, "label", "secondary"})
            groups[rest].setdefault(arm.model_dump_json(include=keys), name)
        for group in groups.values():
            yield from combinations(group.values(), 2)


def unguided_arms(config: StudyConfig[A], like: Callable[[A], object]) -> dict[object, str]:
    """For each value of `like`, the first unguided arm. One that is not plain comes last."""
    plain: dict[object, str] = {}
    for name, arm in sorted(config.arms_to_run.items(), key=lambda pair: not pair[1].is_plain):
        if arm.guide == "none":
            plain.setdefault(like(arm), name)
    return plain
