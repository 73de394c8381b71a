"""What can change the result of a wildfire stage, and the names under which results are filed."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from guiderail.envs.wildfire.tasks import TASKS, Rewards
from guiderail.io.settings import AnyCase
from guiderail.llm.config import Form
from guiderail.report.terms import Twin
from guiderail.rl import PpoSettings
from guiderail.study import Settings

HERE = "guiderail.studies.wildfire"

Phase = Literal["train", "test"]
BASE_SEEDS: dict[Phase, int] = {"train": 5000, "test": 6000}
USUAL_PLANES = 3
WEIGHTS = "weights.safetensors"

OverrideMode = Literal["mask", "imitate", "upstream"]
Autopilot = Literal["ferry", "original"]
Rule = Literal["nearest", "village"]
UnityKey = Annotated[str, Field(pattern=r"^[ -~]{1,100}$")]
HELP_ON, HELP_OFF = "help_on", "help_off"
HELP_IN_TEST = "help_in_test_only"  # an unguided policy with the rule, which it never trained with
RANDOM_PILOT, SCRIPTED_PILOT = "random_pilot", "scripted_pilot"


ENVIRONMENT = "AerialWildfireSuppression"
TAGS = {
    "reward": "Environment/Cumulative Reward",
    "crashes": f"{ENVIRONMENT}/Crash Count",
    "trees_extinguished": f"{ENVIRONMENT}/Extinguishing Trees",
    "extinguishing_reward": f"{ENVIRONMENT}/Extinguishing Trees Reward",
    "fire_out": f"{ENVIRONMENT}/Fire Out",
    "village_threatened": f"{ENVIRONMENT}/Fire too Close to City",
    "trees_prepared": f"{ENVIRONMENT}/Preparing Trees",
    "preparing_reward": f"{ENVIRONMENT}/Preparing Trees Reward",
    "drops": f"{ENVIRONMENT}/Water Drop",
    "refills": f"{ENVIRONMENT}/Water Pickup",
}


class Dataset(Settings):
    level: int
    random_village: bool
    phase: Phase
    count: int  # of maps
    fires: int = 1
    draws: tuple[int, ...] = ()  # the seeds that get maps of their own; with none, all share them


class Unity(Settings):
    """The Unity build, as a stage starts it.

    Attributes:
        build: The path of its program.
        graphics: Whether it opens a window.
        parameters: More environment parameters to send it.
    """

    build: Path
    graphics: bool = False
    parameters: dict[UnityKey, float] = Field(default_factory=dict)


class Scenario(Settings):
    task: int
    level: int
    planes: int
    rewards: Rewards
    fires: int = 1
    random_village: bool = False
    unity: Unity | None = None
    build_digest: str = ""

    @property
    def name(self) -> str:
        """The `task` of its results. Rewards are in it, so that their units are never mixed."""
        planes = f".planes{self.planes}" if self.planes != USUAL_PLANES else ""
        fires = f".fires{self.fires}" if self.fires > 1 else ""
        return f"{TASKS[self.task]}.level{self.level}{planes}{fires}.{self.rewards}"

    @property
    def backend(self) -> str:
        return "unity" if self.unity else "jax"

    @property
    def module(self) -> str:
        """Its backend's. It is imported by name, so that it counts only for stages that use it."""
        return f"{HERE}.learning.{'unity.bridge' if self.unity else 'simulator'}"


class Network(Settings):
    """The actor and the critic, which share no weights.

    Attributes:
        inputs: `raw` is HIVEX's vector. `derived` adds where the fire, the centre and the sea lie
            from the plane.
        camera: Whether a small CNN also reads the image.
        width: Of each layer.
        layers: Hidden ones.
        drop_offset: Added to the logit of dropping, so that water is not wasted at first.
    """

    inputs: Annotated[Literal["derived", "raw"], AnyCase]
    camera: bool
    width: int = Field(ge=1, le=4096)
    layers: int = Field(ge=1, le=16)
    drop_offset: float = Field(ge=-20, le=20)


class Control(Settings):
    """Who takes planes over."""

    controller: Literal["none", "rule", "rule_llm", "language", "human"] = "none"
    rule: Rule = "nearest"  # that the scripted guide follows, and any other is judged by
    autopilot: Autopilot = "original"
    noise: float = 0.0  # the chance that the regions' names are shuffled in an order
    twin: Twin | None = None  # the control that is made of the controller's answers
    form: Form | None = None  # of the questions; None asks no model
    prompts: dict[str, Path] = Field(default_factory=dict)
    log: Path | None = None  # of a person's orders


class Training(Settings):
    seeds: tuple[int, ...]
    scenario: Scenario
    network: Network
    ppo: PpoSettings
    steps: int  # plane steps
    control: Control
    override_mode: OverrideMode


class Evaluation(Settings):
    seeds: tuple[int, ...]
    arm: str
    scenario: Scenario
    episodes: int
    control: Control = Control()  # with help
    helped: str = HELP_ON  # the condition in which it has that
    judged: bool = False  # the guide is the arm's own, and has a fidelity
    filmed_seed: int | None = None


class Entry(Settings):
    arm: str
    stage: str  # the name of its train stage and of its evaluate stage
    training: Training


class Export(Settings):
    entries: tuple[Entry, ...]
