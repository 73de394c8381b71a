"""What the report says of the wildfire study's method and budget."""

from collections.abc import Iterator

from guiderail.studies.wildfire.config import WildfireConfig
from guiderail.studies.wildfire.settings import Control
from guiderail.study import Paper


def paper(config: WildfireConfig) -> Paper:
    return Paper(
        citation="Siedler and Gemp, LLM-Mediated Guidance of MARL Systems (arXiv:2503.13553), on "
        "HIVEX's Aerial Wildfire Suppression",
        found="Planes earned more when a language model could redirect them than when nothing "
        "did. It reports returns with the guide acting, and has no scrambled control.",
        differences=tuple(_differences(config)),
    )


def _differences(config: WildfireConfig) -> Iterator[str]:
    yield (
        f"Budget: {config.steps:,} plane steps for each of {config.seeds_in_words} in every "
        "arm. The paper plots 900,000, over ten runs."
    )
    if "jax" in config.backends:
        yield (
            "The backend jax is guiderail's own simulator. It has the Unity build's interface, "
            "and its scores cannot be compared with Unity's."
        )
    yield "The paper's claim is the verdict with help on. The one with help off is our own."
    if config.autopilot == "ferry":
        yield (
            "The autopilot only brings planes with water to where they see a fire. The paper's "
            "flies any plane, and refills it."
        )
    if any(control.form == "choices" for control in _asked(config)):
        yield (
            "A small model scores the nine regions, for one or two fires at a time. In the paper "
            "a large one writes a strategy."
        )


def _asked(config: WildfireConfig) -> list[Control]:
    return [config.control(arm) for arm in config.arms_to_run.values() if arm.guide == "model"]


def notes(config: WildfireConfig) -> list[str]:
    maps = (
        "All seeds share the maps, so a verdict is about those."
        if config.seeds_share_maps
        else "Each seed draws test maps of its own, so the intervals cover the choice of maps."
    )
    return [
        f"Every policy is tested on {config.test_maps:,} unseen maps, with its guide (help on) and "
        f"without (help off). {maps} An unguided arm has no help in either, and is also tested "
        "with the scripted rule's (help in test only).",
        "The random pilot and the scripted pilot learn nothing. A task's name ends in its rewards. "
        "An episode ends when every plane has crashed, so a pilot that crashes early has few trees "
        "burnt.",
        "A scrambled arm follows the model's answer to another report, with the regions of the "
        "fires and of the planes permuted afresh for each seed. A blind arm follows its answer to "
        "any report that it has lately met.",
        *_of_arms(config),
    ]


def _of_arms(config: WildfireConfig) -> Iterator[str]:
    if _asked(config) and 1 in config.fires:
        yield "With one fire, a model has little to decide. It can repeat where the fire is."
    if _asked(config):
        yield "All seeds of a model arm get the same answer to the same question."
    if biased := config.arms_where(lambda arm: config.mode_of(arm) == "upstream"):
        yield (
            f"Biased on purpose: {biased}. As in the paper's code, PPO there sets the "
            "autopilot's action against the probability of the policy's own, discarded one."
        )
    if people := config.arms_where(lambda arm: arm.guide == "human"):
        yield f"Replayed from a log of orders, the same for every seed: {people}."
