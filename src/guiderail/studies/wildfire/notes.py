"""What the report says of the wildfire study's method and budget."""

from collections.abc import Iterator

from guiderail.studies.wildfire.config import WildfireConfig

SCRAMBLED = {
    "situations": "follows the answer to another report that it has met",
    "actions": "shuffles the regions' names in each answer afresh",
}


def notes(config: WildfireConfig) -> list[str]:
    return [
        "After Siedler and Gemp, LLM-Mediated Guidance of MARL Systems (arXiv:2503.13553), on "
        "HIVEX's Aerial Wildfire Suppression. Backend jax is guiderail's own simulator: it has the "
        "Unity build's interface, and its scores cannot be compared with Unity's.",
        f"Budget: {config.steps:,} plane steps for each of {config.seeds_in_words} in every arm. "
        "The paper plots 900,000, over ten runs.",
        f"Every policy is tested on the same {config.test_maps:,} unseen maps, with its guide "
        "(help_on) and without (help_off). The paper reports only returns with the guide acting. "
        "For an unguided arm, help_on means the scripted rule, which it never trained with.",
        "random_pilot and scripted_pilot are yardsticks that learn nothing. A task's name ends in "
        "its rewards, and reward is in their units. An episode ends when every plane has crashed, "
        "so trees_burnt and village_threatened flatter a pilot that crashes early.",
        "Fidelity is the share of tasks in the tests that send a plane to a region where fire was "
        "reported.",
        f"A scrambled arm asks its model arm's questions, and {SCRAMBLED[config.scramble]}.",
        *_of_arms(config),
    ]


def _of_arms(config: WildfireConfig) -> Iterator[str]:
    arms = config.arms_to_run
    asked = [config.control(arm) for arm in arms.values() if arm.guide == "model"]
    if asked:
        yield "All seeds of a model arm get the same answer to the same question."
    if any(control.form == "choices" for control in asked):
        yield (
            "A small model scores the nine regions for one plane at a time. In the paper a large "
            "one writes a strategy."
        )
    if biased := config.arms_where(lambda arm: config.mode_of(arm) == "upstream"):
        yield (
            f"Biased on purpose: {biased}. As in the paper's code, PPO there sets the "
            "autopilot's action against the probability of the policy's own, discarded one."
        )
    if people := config.arms_where(lambda arm: arm.guide == "human"):
        yield f"Replayed from a log of orders, the same for every seed: {people}."
