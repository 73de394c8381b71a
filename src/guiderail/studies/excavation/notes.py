"""What the report says of the excavation study's method and budget."""

from collections.abc import Iterator

from guiderail.studies.excavation.config import ExcavationConfig
from guiderail.studies.excavation.guidance.partition import FAIR


def notes(config: ExcavationConfig) -> list[str]:
    maps = "the dataset's first" if config.dataset else "the same"
    return [
        "After Terra and its hybrid of language model and policy (Robotic Systems Lab, ETH "
        "Zurich). A site counts as completed only if all of it is dug and its soil is put away. "
        "The original also counts regions that ran out of time, so its scores are higher.",
        f"Every arm works {maps} {config.test_maps:,} unseen maps a level, {config.episodes:,} "
        f"times for each of {config.seeds_in_words}, with {config.max_steps:,} steps allowed. A "
        "seed draws starts, actions, random partitions and scrambles, but no new maps: a verdict "
        "is about these maps.",
        *_of_the_policy(config),
        "The unguided arm's partitions are random, and the scripted arm's are halves or quadrants. "
        "In both, a rule delegates: an intervention for a stuck machine, or else the driver. "
        "script_intervention is the original's recovery, and planner_intervention hands a stuck "
        "machine to guiderail's scripted planner.",
        "A scrambled arm takes the model's partition of another site, and draws delegations and "
        "the operator's actions at the model's own rates. Fidelity is the share of sites whose "
        f"partition is sound, and gives every machine {FAIR:.0%} of an equal share of the work.",
        "rounds (the steps taken) and both efficiencies are of completed sites only, so an arm "
        "that finishes only the easy ones looks good in them.",
        *_of_models(config),
    ]


def _of_the_policy(config: ExcavationConfig) -> Iterator[str]:
    policy = config.policy
    if config.trains:
        start = "cloned from the scripted planner, then " * bool(policy.clone)
        steps = policy.ppo.iterations * policy.ppo.batch_size
        yield (
            f"All seeds and arms that a policy drives share one: the {policy.network.kind} "
            f"network, {start}trained by PPO for {steps:,} steps, alone on whole maps."
        )
    elif config.needs_policy:
        yield "All seeds and arms that a policy drives share one, which was imported."
    if planned := config.arms_where(lambda arm: config.working(arm).driver == "planner"):
        yield f"Driven by the scripted planner, which learns nothing: {planned}."


def _of_models(config: ExcavationConfig) -> Iterator[str]:
    forms = {asking.form for asking in map(config.asking, config.arms_to_run.values()) if asking}
    if forms:
        yield "All seeds of a model arm share its partition of a map."
    if ruled := config.arms_where(lambda arm: arm.delegator == "rule"):
        yield f"Only the partition is the model's, and the rule delegates: {ruled}."
    if "choices" in forms:
        yield (
            "A small model chooses among a few cuts, whose shares of the work it is told, and "
            "delegates and operates from one of a few states, after examples. In the original a "
            "large one writes the regions, and sees the site at every call."
        )
