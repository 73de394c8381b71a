"""The keys of config/studies/excavation.yaml."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from guiderail.envs.excavation.site import LARGE_LEVELS, SIZE, Level
from guiderail.io.settings import (
    AnyCase,
    KeyFaultError,
    Listed,
    ProjectFile,
    blaming,
    checked_by,
    checked_by_key,
    some_keys_of,
)
from guiderail.llm.config import Form
from guiderail.studies.excavation.guidance import prompts
from guiderail.studies.excavation.learning.policy_file import network_in, read_policy
from guiderail.studies.excavation.learning.settings import Clone, Curriculum, Network, Ppo
from guiderail.studies.excavation.maps import level_files
from guiderail.studies.excavation.settings import (
    Asking,
    Cast,
    Dataset,
    Delegation,
    Driver,
    Film,
    Intervention,
    Limits,
    Machines,
    Method,
    Partitioning,
    Player,
    Steps,
    Stuck,
    Working,
)
from guiderail.study import Count, Settings, StudyConfig
from guiderail.study.arms import PromptsArm

FIGURES = {
    "completion": "Whole sites finished within the steps allowed, by level and arm.",
    "efficiency": "What a finished site took. Lower is better.",
    "partitions": "How each arm split the first test map of each level, in the first seed.",
    "learning_curve": "A policy that drives in every arm, as PPO trained it.",
    "dig": "The first test episode of the first level and seed.",
}
MAX_MAPS = 10_000

Maps = Annotated[int, Field(ge=1, le=MAX_MAPS)]
Interventions = Listed[Annotated[Intervention, AnyCase]]
Prompt = Annotated[ProjectFile, checked_by_key(prompts.trial)]


class PromptFiles(Settings):
    """The first six are for written answers, and the rest for choices.

    Attributes:
        partitioning: Asks for regions.
        partitioning_exact: Asks for an exact number of regions.
        delegation: Asks who drives.
        delegation_no_intervention: The same, where no intervention is on offer.
        excavator_llm_simple: The operator's system prompt.
        excavator_action: Asks the operator for an action.
        partitioning_choice: Offers some cuts of the site.
        delegation_choice: Offers who may drive.
        excavator_choice: Offers the operator's actions.
    """

    partitioning: Prompt
    partitioning_exact: Prompt
    delegation: Prompt
    delegation_no_intervention: Prompt
    excavator_llm_simple: Prompt
    excavator_action: Prompt
    partitioning_choice: Prompt
    delegation_choice: Prompt
    excavator_choice: Prompt


class ExcavationArm(PromptsArm):
    """An arm of the study `excavation`.

    Attributes:
        partition: Who splits the site, in place of the guide. With no guide it is `middle`.
        delegator: Who delegates, in place of the guide. With `rule`, the operator never drives.
        operator: Who operates, in place of the guide.
        force: Who always drives, so that nobody delegates.
        questions: The form of its questions. An embedded model scores `choices` by default, and any
            other writes `text`.
        machines: In place of the study's.
        exact: In place of the study's.
        driver: In place of the study's.
        interventions: In place of the study's.
        prompts: In place of the study's.
    """

    LACKS = ("blind", "file", "human")
    ONLY_FOR: ClassVar = {
        "questions": ("model",),
        **dict.fromkeys(("delegator", "operator", "force"), ("model", "scripted")),
    }

    partition: Annotated[Method, AnyCase] | None = None
    delegator: Annotated[Literal["model", "scripted", "rule"], AnyCase] | None = None
    operator: Annotated[Player, AnyCase] | None = None
    force: Annotated[Literal["driver", "operator"], AnyCase] | None = None
    questions: Form | None = None
    # In place of the study's:
    machines: Machines | None = None
    exact: bool | None = None
    driver: Annotated[Driver, AnyCase] | None = None
    interventions: Interventions | None = None
    prompts: Annotated[dict[str, Path], some_keys_of(PromptFiles)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_a_model_to_ask(self) -> Self:
        for key in ("partition", "delegator", "operator"):
            if getattr(self, key) == "model" and self.guide != "model":
                raise KeyFaultError(key, message="can be `model` only with `guide: model`")
        return self

    @property
    def player(self) -> Player | None:
        """Who plays a role unless a key says otherwise. A scrambled arm's is its model."""
        return None if self.guide == "none" else "scripted" if self.guide == "scripted" else "model"

    @property
    def method(self) -> Method:
        return self.partition or self.player or "middle"


class PolicyConfig(Settings):
    """The policy that drives in all arms.

    Attributes:
        file: A policy to import, in place of training.
        seed: Of its training. With `null` each seed trains its own, so that intervals cover that.
        levels: Those that it trains on.
        maps: Training maps of each level.
        mirrored: Whether each map also serves turned and mirrored, in eight ways.
        network: Its network.
        clone: How it first imitates the scripted planner. With `null`, it starts from random
            weights.
        rewards: `dense` and `sparse` are Terra's, and `shaped` is guiderail's.
        curriculum: Levels in order of difficulty. With `null`, it trains on all at once.
        ppo: The settings of PPO.
    """

    file: Annotated[ProjectFile, checked_by(read_policy)] | None
    seed: Annotated[int, Field(ge=0, lt=2**31)] | None
    levels: Listed[Level]
    maps: Maps
    mirrored: bool
    network: Network
    clone: Clone | None
    rewards: Annotated[Literal["shaped", "dense", "sparse"], AnyCase]
    curriculum: Curriculum | None
    ppo: Ppo

    @property
    def trained_on(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.curriculum.levels)) if self.curriculum else self.levels

    @property
    def window(self) -> int | None:
        """How many cells a side it can see, if not all."""
        network = network_in(self.file) if self.file else self.network
        return SIZE if network.kind == "terra" else None


class ExcavationConfig(StudyConfig[ExcavationArm]):
    """The keys of the study `excavation`.

    Attributes:
        levels: The kinds of site. Each is a task.
        levels_per_job: Levels in one guidance or evaluate stage. By default, all.
        dataset: A folder of your own maps, in place of the generators.
        test_maps: Of each level. Each seed draws its own, unless they come from `dataset`.
        episodes: On each map, for each seed.
        machines: The most regions that a site is split into.
        exact: Whether there must be exactly `machines` regions.
        exclusive: Whether a cell in two regions goes only to the machine that starts nearer.
        max_steps: Of an episode.
        driver: Who drives a machine, unless the delegator says otherwise.
        interventions: What is done for a stuck machine. Each is a test condition, and the first is
            primary.
        delegation: When the delegator is asked, and what it is told.
        stuck: When a machine counts as stuck.
        pictures: Whether a model with `vision` gets pictures, in place of a text map.
        prompts: The prompt files.
        film: The look of the GIF.
        policy: The policy that drives in all arms.
    """

    levels: Listed[Level]
    levels_per_job: Count | None = None
    dataset: Path | None
    test_maps: Maps
    episodes: int = Field(ge=1, le=1000)
    machines: Machines
    exact: bool
    exclusive: bool
    max_steps: Steps
    driver: Annotated[Driver, AnyCase]
    interventions: Interventions
    delegation: Delegation
    stuck: Stuck
    pictures: bool
    prompts: PromptFiles
    film: Film
    policy: PolicyConfig

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        self.require_figures_among(FIGURES)
        if self.test_maps < 2 and any(arm.of or arm.noise for arm in self.arms_to_run.values()):
            raise KeyFaultError(
                "test_maps", message="a scrambled or noisy arm needs two, to swap partitions"
            )
        if self.trains and any(level in LARGE_LEVELS for level in self.policy.trained_on):
            raise KeyFaultError("policy", "levels", message=f"are of {SIZE} cells a side")
        for name, arm in self.arms_to_run.items():
            limits = self.partitioning(arm).limits
            for level in (level for level in self.levels if level in LARGE_LEVELS):
                if limits.max_side and limits.machines not in (4, 6, 8):
                    needs = f"{level} needs 4, 6 or 8 machines in arm '{name}'"
                    raise KeyFaultError("levels", message=f"with Terra's network, {needs}")
        with blaming("dataset"):
            self.files_of(self.test_set(self.levels))
            if self.trains:
                self.files_of(self.train_set)
        return self

    @property
    def needs_policy(self) -> bool:
        return any(self.working(arm).driver == "policy" for arm in self.arms_to_run.values())

    @property
    def trains(self) -> bool:
        return self.needs_policy and not self.policy.file

    def level_groups(self) -> dict[str, tuple[str, ...]]:
        """The levels of each job, by what goes before its stage's name."""
        if not (each := self.levels_per_job):
            return {"": self.levels}
        starts = range(0, len(self.levels), each)
        return {f"{self.levels[at]}.": self.levels[at : at + each] for at in starts}

    def test_set(self, levels: tuple[str, ...]) -> Dataset:
        count, draws = self.test_maps, () if self.dataset else self.all_seeds
        return Dataset(
            phase="test", levels=levels, first=1, count=count, source=self.dataset, draws=draws
        )

    @property
    def train_set(self) -> Dataset:
        """Of a user's maps, those that follow the test maps."""
        first, levels = 1 + self.test_maps * bool(self.dataset), self.policy.trained_on
        return Dataset(
            phase="train", levels=levels, first=first, count=self.policy.maps, source=self.dataset
        )

    @staticmethod
    def files_of(maps: Dataset) -> tuple[Path, ...]:
        if not maps.source:
            return ()
        listed = (level_files(maps.source, level, maps.numbers) for level in maps.levels)
        return tuple(
            path for level in listed for files in level for path in files if path.is_file()
        )

    def interventions_of(self, arm: ExcavationArm) -> tuple[Intervention, ...]:
        return arm.interventions or self.interventions

    def is_exact(self, arm: ExcavationArm) -> bool:
        return self.exact if arm.exact is None else arm.exact

    def working(self, arm: ExcavationArm) -> Working:
        return Working(
            machines=arm.machines or self.machines,
            driver=arm.driver or self.driver,
            max_steps=self.max_steps,
            exclusive=self.exclusive,
            delegation=self.delegation,
            stuck=self.stuck,
            force=arm.force,
        )

    def partitioning(self, arm: ExcavationArm) -> Partitioning:
        working = self.working(arm)
        limits = Limits(
            machines=working.machines,
            exact=self.is_exact(arm),
            max_side=self.policy.window if working.driver == "policy" else None,
        )
        return Partitioning(method=arm.method, limits=limits, asking=self.asking(arm))

    def cast(self, arm: ExcavationArm) -> Cast:
        delegator = None if arm.force or arm.delegator == "rule" else arm.delegator or arm.player
        operates = delegator or arm.force == "operator"
        offers = {kind != "none" for kind in self.interventions_of(arm) if delegator}
        operator = (arm.operator or arm.player) if operates else None
        return Cast(delegator=delegator, operator=operator, offers=tuple(sorted(offers)))

    def writes(self, arm: ExcavationArm) -> bool:
        """Whether its model, or its model arm's, answers in writing."""
        return bool((model := arm.answered_by) and (arm.questions or model.form) == "text")

    def asking(self, arm: ExcavationArm) -> Asking | None:
        """With only the prompts that the arm reads, so that a sweep of another is refused."""
        if arm.guide != "model" or not (model := arm.answered_by):
            return None
        form, partitions = arm.questions or model.form, arm.method == "model"
        names = prompts.needed(
            form, self.cast(arm), partitions=partitions, exact=self.is_exact(arm)
        )
        files = {name: arm.prompts.get(name, getattr(self.prompts, name)) for name in names}
        return Asking(form=form, pictures=self.pictures and model.vision, prompts=files)

    def references(self, name: str) -> list[str]:
        """Those that give right answers in the roles that are guided here, and in no others."""

        def roles(arm: ExcavationArm) -> tuple[object, ...]:
            cast, method = self.cast(arm), arm.method.replace("model", "scripted")
            return method, bool(cast.delegator), bool(cast.operator), self.working(arm)

        arms = self.arms_to_run
        return [one for one in super().references(name) if roles(arms[one]) == roles(arms[name])]
