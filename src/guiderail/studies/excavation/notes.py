"""What the report says of the excavation study's method and budget."""

from collections.abc import Iterator

from guiderail.studies.excavation.config import ExcavationConfig
from guiderail.studies.excavation.guidance.partition import FAIR
from guiderail.study import Paper

CAVEAT = (
    "Not yet a fair test: right answers, given through the model's own prompts, fail as badly as "
    "the model's."
)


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
            "A small model chooses among a few cuts, whose shares of the work it is told. It "
            "delegates and operates from one of a few states. In the original a large one "
            "writes the regions, and sees the site at every call."
        )


def _forms(config: ExcavationConfig) -> set[str]:
    return {asking.form for asking in map(config.asking, config.arms_to_run.values()) if asking}


def notes(config: ExcavationConfig) -> list[str]:
    maps = "the dataset's first" if config.dataset else "the same"
    return [
        f"Every arm works {maps} {config.test_maps:,} unseen maps a level, {config.episodes:,} "
        f"times for each of {config.seeds_in_words}, with {config.max_steps:,} steps allowed. A "
        "seed draws starts, actions, random partitions and scrambles, but no new maps: a verdict "
        "is about these maps.",
        "The unguided arm's partitions are random, and the scripted arm's are halves or quadrants. "
        "In both, a rule delegates: an intervention for a stuck machine, or else the driver. "
        "A script intervention is the original's recovery, and a planner intervention hands a "
        "stuck machine to guiderail's scripted planner.",
        "A scrambled arm permutes the model's partitions among sites, and draws delegations and "
        "the operator's actions at the model's own rates. Fidelity is the share of sites whose "
        f"partition is sound, and gives every machine {FAIR:.0%} of an equal share of the work.",
        "The steps taken and both efficiencies are of finished sites only, so an arm "
        "that finishes only the easy ones looks good in them.",
        *_of_arms(config),
    ]


def _of_the_policy(config: ExcavationConfig) -> Iterator[str]:
    policy = config.policy
    if config.trains:
        start = "cloned from the scripted planner, then " if policy.clone else ""
        steps = policy.ppo.iterations * policy.ppo.batch_size
        yield (
            f"All seeds and arms that a policy drives share one: the {policy.network.kind} "
            f"network, {start}trained by PPO for {steps:,} steps, alone on whole maps. "
            "Terra's settings ask for 7.5 billion steps."
        )
    elif config.needs_policy:
        yield "All seeds and arms that a policy drives share one, which was imported."


def _of_arms(config: ExcavationConfig) -> Iterator[str]:
    if planned := config.arms_where(lambda arm: config.working(arm).driver == "planner"):
        yield f"Driven by the scripted planner, which learns nothing: {planned}."
    if _forms(config):
        yield "All seeds of a model arm share its partition of a map."
    if ruled := config.arms_where(lambda arm: arm.delegator == "rule"):
        yield f"Only the partition is the model's, and the rule delegates: {ruled}."
