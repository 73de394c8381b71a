"""The keys of config/studies/wildfire.yaml."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from guiderail.envs.wildfire.tasks import Rewards, Task
from guiderail.errors import suggest
from guiderail.io.settings import (
    AnyCase,
    KeyFaultError,
    Listed,
    ProjectFile,
    blaming,
    changed,
    checked_by,
    checked_by_key,
    some_keys_of,
)
from guiderail.llm.config import Form
from guiderail.rl import PpoSettings
from guiderail.studies.wildfire.guidance import prompts
from guiderail.studies.wildfire.guidance.orders.log import read_orders
from guiderail.studies.wildfire.learning.unity.build import build_digest, describing
from guiderail.studies.wildfire.learning.unity.keys import USUAL, BuildKeys
from guiderail.studies.wildfire.settings import (
    RANDOM_PILOT,
    SCRIPTED_PILOT,
    Autopilot,
    Control,
    Dataset,
    Network,
    OverrideMode,
    Phase,
    Rule,
    Scenario,
    Training,
    Unity,
    UnityKey,
)
from guiderail.study import Count, ModelConfig, Settings, StudyConfig
from guiderail.study.arms import PromptsArm

FIGURES = {
    "learning_curves": "Training episodes, with each arm's controller acting.",
    "help_on_off": "Each trained policy on unseen maps, with guidance and without it.",
    "episode": "The first test episode of the first seed.",
}
MAX_MAPS = 10_000
MAX_JOBS = 9000  # each has an evaluate stage too, and a study has 20,000 stages at most
MAX_BATCH, MAX_BATCH_WITH_IMAGES = 10_000_000, 100_000  # plane steps; an image takes 21 kB


Maps = Annotated[int, Field(ge=1, le=MAX_MAPS)]
Prompt = Annotated[ProjectFile, checked_by_key(prompts.trial)]


class PromptFiles(Settings):
    """The prompt files.

    Attributes:
        strategy: Asks for a written strategy.
        strategy_choice: Offers the nine regions for one plane.
        rule: Asks the model to apply the rule in writing.
        rule_choice: The same, as a choice.
        mediator: Turns a strategy or a person's order into tasks.
        word: Asks a small model what one word of an order means.
    """

    strategy: Prompt
    strategy_choice: Prompt
    rule: Prompt
    rule_choice: Prompt
    mediator: Prompt
    word: Prompt


class UnityConfig(Unity):
    """The Unity build.

    Attributes:
        renamed: The build's name for each parameter that it calls otherwise than guiderail does.
    """

    renamed: dict[UnityKey, UnityKey] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _renames_our_keys(self) -> Self:
        for old, new in self.renamed.items():
            if old not in USUAL:
                raise KeyFaultError("renamed", old, message=f"unknown key; {suggest(old, USUAL)}")
            if new in self.parameters:
                raise KeyFaultError("parameters", new, message="`renamed` sets this; leave it out")
        return self

    def for_scenario(self, scenario: Scenario) -> Unity:
        """A renamed key is sent under both names."""
        sent = describing(scenario) | self.parameters
        again = {new: sent[old] for old, new in self.renamed.items()}
        return Unity(build=self.build, graphics=self.graphics, parameters=self.parameters | again)


class WildfireArm(PromptsArm):
    """An arm of the study `wildfire`.

    Attributes:
        controller: With `language` the model decides, and with `rule_llm` it applies the rule.
        questions: The form of its questions. An embedded model scores `choices` by default, and any
            other writes `text`.
        file: For `guide: human`: a log of orders.
        rule: In place of the study's.
        autopilot: In place of the study's.
        override_mode: In place of the study's.
        rewards: In place of the study's. Its control is the first unguided arm with the same
            rewards and learner.
        network: Changes to the study's.
        ppo: Changes to the study's.
        prompts: In place of the study's.
    """

    LACKS = ("file",)
    READS_FILE = "human"
    ONLY_FOR: ClassVar = {
        "controller": ("model",),
        "questions": ("model", "human"),
        "rule": ("scripted",),
        "autopilot": ("scripted", "model"),
    }

    controller: Annotated[Literal["language", "rule_llm"], AnyCase] | None = None
    questions: Form | None = None
    file: Annotated[ProjectFile, checked_by(read_orders)] | None = None
    # In place of the study's:
    rule: Annotated[Rule, AnyCase] | None = None
    autopilot: Annotated[Autopilot, AnyCase] | None = None
    override_mode: Annotated[OverrideMode, AnyCase] | None = None
    rewards: Annotated[Rewards, AnyCase] | None = None
    network: dict[str, Any] = Field(default_factory=dict)
    ppo: dict[str, Any] = Field(default_factory=dict)
    prompts: Annotated[dict[str, Path], some_keys_of(PromptFiles)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_what_its_guide_needs(self) -> Self:
        if self.override_mode and self.guide == "none":
            raise KeyFaultError("override_mode", message="an unguided arm is never overridden")
        return self


class WildfireConfig(StudyConfig[WildfireArm]):
    """The keys of the study `wildfire`.

    Attributes:
        tasks: By number or name. Every arm runs on each combination of this and the next four.
        levels: Of the terrain.
        planes: In the air.
        fires: That start far apart. With several, a lookout reports every region that burns.
        backends: guiderail's own simulator, or HIVEX's Unity build.
        unity: Where that build is.
        rewards: `document` is HIVEX's, and `shaped` is the guidance paper's.
        random_village: If not, the village is in the bottom right.
        rule: The scripted guide sends a plane to the fire that is `nearest` to it, as in the paper,
            or to the one that is nearest to the `village`.
        autopilot: `ferry` only brings planes with water to where they see a fire. `original` flies
            any plane, and refills it. A person's orders always have that one.
        override_mode: What PPO learns from a step that the autopilot flew.
        mediator: Whether a model helps the grammar to read a person's orders.
        ask_ahead: Whether the guidance stage asks all of a small model's questions, so that later
            training need not load it.
        prompts: The prompt files.
        steps: Plane steps of each training run, rounded up to whole iterations.
        train_maps: How many.
        test_maps: How many. Each is one episode. Each seed draws its own, unless an arm replays a
            person's orders.
        network: The policy's and the critic's.
        ppo: The settings of PPO.
    """

    tasks: Listed[Task]
    levels: Listed[Annotated[int, Field(ge=1, le=10)]]
    planes: Listed[Annotated[int, Field(ge=3, le=6)]]
    fires: Listed[Annotated[int, Field(ge=1, le=3)]] = (1,)
    backends: Listed[Annotated[Literal["jax", "unity"], AnyCase]]
    unity: UnityConfig | None = None
    rewards: Annotated[Rewards, AnyCase]
    random_village: bool
    rule: Annotated[Rule, AnyCase] = "nearest"
    autopilot: Annotated[Autopilot, AnyCase] = "original"  # for a file that predates the key
    override_mode: Annotated[OverrideMode, AnyCase]
    mediator: Annotated[Literal["model", "grammar"], AnyCase]
    ask_ahead: bool
    prompts: PromptFiles
    steps: Count
    train_maps: Maps
    test_maps: Maps
    network: Network
    ppo: PpoSettings

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        self.require_figures_among(FIGURES)
        for name, _, arm in self.variants.values():
            if name.lower() in (RANDOM_PILOT, SCRIPTED_PILOT, "pilots"):
                raise KeyFaultError("arms", name, message="this name is taken by a yardstick")
            self._check_learner(name, arm)
        varied = (*self._combined, self.seed_groups(""), self.arms_to_run)
        if (jobs := math.prod(map(len, varied))) > MAX_JOBS:
            message = f"gives {jobs:,} train stages, past the limit of {MAX_JOBS:,}"
            raise ValueError(f"{message}; raise `seeds_per_job`, or list fewer tasks")
        if "unity" in self.backends:
            self._check_unity()
        return self

    @property
    def _combined(self) -> tuple[tuple[Any, ...], ...]:
        return self.backends, self.tasks, self.levels, self.planes, self.fires

    def _check_learner(self, name: str, arm: WildfireArm) -> None:
        for key in ("network", "ppo"):
            with blaming("arms", name, key):
                changed(getattr(self, key), getattr(arm, key))
        network, ppo = self.learner(arm)
        limit = MAX_BATCH_WITH_IMAGES if network.camera else MAX_BATCH
        if ppo.batch_size * max(self.planes) > limit:
            size = f"an iteration of arm '{name}' is over {limit:,} plane steps"
            message = f"{size}; lower `num_envs` or `num_steps`"
            raise KeyFaultError("ppo", message=message)

    def _check_unity(self) -> None:
        if not self.unity:
            raise KeyFaultError("backends", message="needs `unity: {build: PATH}` for that backend")
        if self.fires != (1,):
            raise KeyFaultError("fires", message="Unity lights one fire, so write `fires: 1`")
        if self.random_village and {"model", "human"} & {arm.guide for arm in self.arms.values()}:
            message = "a model or a person must know the village, and Unity does not tell it"
            raise KeyFaultError("random_village", message=message)
        with blaming("unity", "build"):
            self._build_digest  # noqa: B018
        for scenario in self._on_unity():
            self._build_keys.require(scenario)

    def _on_unity(self) -> Iterator[Scenario]:
        return (s for arm in self.arms_to_run.values() for s in self.scenarios(arm) if s.unity)

    def unity_doubts(self) -> list[str]:
        return sorted({doubt for s in self._on_unity() for doubt in self._build_keys.doubts(s)})

    @cached_property
    def _build_keys(self) -> BuildKeys:
        assert self.unity
        return BuildKeys.of(self.unity.build, self.unity.renamed)

    @cached_property
    def _build_digest(self) -> str:
        return build_digest(self.unity.build) if self.unity else ""

    def learner(self, arm: WildfireArm) -> tuple[Network, PpoSettings]:
        return changed(self.network, arm.network), changed(self.ppo, arm.ppo)

    def scenarios(self, arm: WildfireArm) -> Iterator[Scenario]:
        for backend, task, level, planes, fires in product(*self._combined):
            scenario = Scenario(
                task=task,
                level=level,
                planes=planes,
                fires=fires,
                rewards=arm.rewards or self.rewards,
                random_village=self.random_village,
            )
            if backend == "unity" and self.unity:
                build = {
                    "unity": self.unity.for_scenario(scenario),
                    "build_digest": self._build_digest,
                }
                scenario = scenario.model_copy(update=build)
            yield scenario

    @property
    def seeds_share_maps(self) -> bool:
        """A person's orders make sense only on the maps on which they were given."""
        return any(arm.guide == "human" for arm in self.arms_to_run.values())

    def dataset(self, scenario: Scenario, phase: Phase) -> Dataset:
        return Dataset(
            level=scenario.level,
            fires=scenario.fires,
            random_village=self.random_village,
            phase=phase,
            count=self.train_maps if phase == "train" else self.test_maps,
            draws=() if phase == "train" or self.seeds_share_maps else self.all_seeds,
        )

    @property
    def mediating_model(self) -> ModelConfig | None:
        return self.model[0] if self.model and self.mediator == "model" else None

    def model_of(self, arm: WildfireArm) -> ModelConfig | None:
        return self.mediating_model if arm.guide == "human" else arm.answered_by

    def control(self, arm: WildfireArm) -> Control:
        autopilot = "original" if arm.guide == "human" else arm.autopilot or self.autopilot
        if arm.guide == "none":
            return Control()
        if arm.guide == "scripted":
            rule = arm.rule or self.rule
            return Control(controller="rule", rule=rule, autopilot=autopilot, noise=arm.noise)
        controller = "human" if arm.guide == "human" else arm.controller or "language"
        model = self.model_of(arm)
        form = (arm.questions or model.form) if model else None
        files = self.prompt_files(controller, form) if form else {}
        return Control(
            controller=controller,
            rule="nearest" if controller == "rule_llm" else self.rule,
            autopilot=autopilot,
            noise=arm.noise,
            twin=arm.twin,
            form=form,
            prompts={name: arm.prompts.get(name, path) for name, path in files.items()},
            log=arm.file,
        )

    def prompt_files(self, controller: str, form: Form) -> dict[str, Path]:
        return {name: getattr(self.prompts, name) for name in prompts.NEEDED[controller, form]}

    def training(self, arm: WildfireArm, scenario: Scenario, seeds: tuple[int, ...]) -> Training:
        network, ppo = self.learner(arm)
        return Training(
            seeds=seeds,
            scenario=scenario,
            network=network,
            ppo=ppo,
            steps=self.steps,
            control=self.control(arm),
            override_mode=self.mode_of(arm),
        )

    def mode_of(self, arm: WildfireArm) -> OverrideMode:
        return "mask" if arm.guide == "none" else arm.override_mode or self.override_mode

    def label_of(self, arm: str) -> str:
        """An arm that learns from the autopilot's steps as upstream does is labelled biased."""
        biased = self.mode_of(self.arms_to_run[arm]) == "upstream"
        return super().label_of(arm) + " (biased)" * biased
