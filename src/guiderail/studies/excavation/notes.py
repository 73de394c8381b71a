"""What the report says of the excavation study's method and budget."""

from collections.abc import Iterator

from guiderail.studies.excavation.config import ExcavationConfig
from guiderail.study import Paper


def paper(config: ExcavationConfig) -> Paper:
    return Paper(
        citation="Arbues and Terenzi, Terra (2024), and the hybrid of language model and policy in "
        "its baselines (Robotic Systems Lab, ETH Zurich)",
        found="These are published as code. We know of no published score for the hybrid, so "
        "there is no figure to set beside this run's.",
        differences=tuple(_differences(config)),
    )


def _differences(config: ExcavationConfig) -> Iterator[str]:
    yield from _of_the_policy(config)
    yield (
        "A site counts as finished only if all of it is dug and its soil is put away. The "
        "original also counts regions that ran out of time, so its scores are higher."
    )
    if "choices" in _forms(config):
        yield (
            "A small model chooses among a few cuts, from a coarse sketch of the site. It "
            "delegates and operates from one of a few states. In the original a large one "
            "writes the regions, and sees the site at every call."
        )


def _forms(config: ExcavationConfig) -> set[str]:
    return {asking.form for asking in map(config.asking, config.arms_to_run.values()) if asking}


def notes(config: ExcavationConfig) -> list[str]:
    maps = (
        "All seeds share the dataset's first maps, so a verdict is about those."
        if config.dataset
        else "Each seed draws maps of its own, so the intervals cover the choice of maps."
    )
    return [
        f"Every arm works the same {config.test_maps:,} unseen maps a level, {config.episodes:,} "
        f"times, in each of {config.seeds_in_words}, with {config.max_steps:,} steps allowed.",
        maps,
        "With no guide, a site is cut as near its middle as leaves work for every machine, and the "
        "policy does all the driving. The scripted guide takes the cut that shares the work most "
        "evenly, gives a machine that has stopped digging to the operator, and steers it to the "
        "nearest work.",
        "A scrambled arm permutes the model's partitions among sites, with as many machines at "
        "work. It permutes a small model's other answers among states, and draws a large one's "
        "at its own rates.",
        "The steps taken and both efficiencies are of finished sites only, so an arm "
        "that finishes only the easy ones looks good in them.",
        *_of_arms(config),
    ]


def _of_the_policy(config: ExcavationConfig) -> Iterator[str]:
    policy = config.policy
    if config.trains:
        start = "cloned from the scripted planner, then " if policy.clone else ""
        steps = policy.ppo.iterations * policy.ppo.batch_size
        whose = (
            "Each seed has a policy of its own, which its arms share"
            if policy.seed is None
            else "The intervals do not cover the policy, as all seeds and arms share one"
        )
        yield (
            f"{whose}: the {policy.network.kind} "
            f"network, {start}trained by PPO for {steps:,} steps, alone on whole maps. "
            "Terra's settings ask for 7.5 billion steps."
        )
    elif config.needs_policy:
        yield "All seeds and arms that a policy drives share one, which was imported."


def _of_arms(config: ExcavationConfig) -> Iterator[str]:
    if planned := config.arms_where(lambda arm: config.working(arm).driver == "planner"):
        yield f"Driven by the scripted planner, which learns nothing: {planned}."
