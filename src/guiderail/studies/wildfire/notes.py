"""What the report says of the wildfire study's method and budget."""

from collections.abc import Iterator

from guiderail.studies.wildfire.config import WildfireConfig
from guiderail.studies.wildfire.settings import Control
from guiderail.study import Paper

CAVEAT = "Not yet a fair test: a small model only has to repeat where the fire is."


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
    yield "The verdict here is on the trained policy with its help off."
    if config.autopilot == "ferry":
        yield (
            "The autopilot only brings planes with water to where they see a fire. The paper's "
            "flies any plane, and refills it."
        )
    if any(control.form == "choices" for control in _asked(config)):
        yield (
            "A small model scores the nine regions for one plane at a time. In the paper a "
            "large one writes a strategy."
        )


def _asked(config: WildfireConfig) -> list[Control]:
    return [config.control(arm) for arm in config.arms_to_run.values() if arm.guide == "model"]


def notes(config: WildfireConfig) -> list[str]:
    return [
        f"Every policy is tested on the same {config.test_maps:,} unseen maps, with its guide "
        "(help on) and without (help off). For an unguided arm, help means the scripted rule, "
        "which it never trained with.",
        "The random pilot and the scripted pilot learn nothing. A task's name ends in its rewards. "
        "An episode ends when every plane has crashed, so a pilot that crashes early has few trees "
        "burnt.",
        "Fidelity is the share of tasks in the tests that send a plane to a region where fire was "
        "reported.",
        "A scrambled arm follows the model's answer to another report, with the regions of the "
        "fires and of the planes permuted afresh for each seed. A blind arm follows its answer to "
        "any report that it has lately met.",
        *_of_arms(config),
    ]


def _of_arms(config: WildfireConfig) -> Iterator[str]:
    if _asked(config):
        yield "All seeds of a model arm get the same answer to the same question."
    if biased := config.arms_where(lambda arm: config.mode_of(arm) == "upstream"):
        yield (
            f"Biased on purpose: {biased}. As in the paper's code, PPO there sets the "
            "autopilot's action against the probability of the policy's own, discarded one."
        )
    if people := config.arms_where(lambda arm: arm.guide == "human"):
        yield f"Replayed from a log of orders, the same for every seed: {people}."
