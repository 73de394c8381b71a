"""The keys of config/studies/gymnasium.yaml, and those that a user must add."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    PrivateAttr,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from guiderail.envs import EnvSpec, Trainer, Words
from guiderail.guidance import CALIBRATION, Shaping
from guiderail.rl import MlpSettings, PpoSettings
from guiderail.studies.gymnasium.keys import (
    Calibration,
    Function,
    Learner,
    Prompt,
    Samples,
    Task,
    TaskKeys,
    Text,
    either,
)
from guiderail.studies.gymnasium.settings import Advice, KlPenalty, Sampling
from guiderail.study import (
    AnyCase,
    Count,
    KeyFaultError,
    PriorArm,
    Share,
    StudyConfig,
    blaming,
    changed,
    without_removed,
)

FIGURES = ("learning_curves", "results")
NEEDED = ("environment", "instruction", "actions", "describe")
MAX_ITERATIONS = MAX_BATCH = 1_000_000
MAX_TASKS = 200
IS_ID = re.compile(r"\S+-v\d+|[\w.]+:\S+")

# It is a cell of every table, which no spreadsheet may take for a formula.
TaskName = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100, pattern=r"^\w")]
Primary = Literal["return", "success", "training_return", "steps_to_threshold"]


def _named_tasks(tasks: Any) -> Any:
    """A task is an environment or some keys. One with no name of its own goes by its id."""
    if isinstance(tasks, str | list | tuple):
        listed = [tasks] if isinstance(tasks, str) else tasks
        if not all(isinstance(task, str) for task in listed):
            raise ValueError("should be a list of environments, or names with their keys")
        pairs = [(task, {"environment": task}) for task in listed]
    elif isinstance(tasks, Mapping):
        pairs = list(without_removed(tasks).items())
    else:
        return tasks
    named = {}
    for name, task in pairs:
        keys = {"environment": task} if isinstance(task, str) else task
        if isinstance(keys, Mapping) and IS_ID.fullmatch(name):
            keys = keys if "environment" in map(str.lower, keys) else {"environment": name, **keys}
            name = EnvSpec.name_of(name)
        if name in named:
            raise ValueError(f"two tasks would be called '{name}'; give each a name of its own")
        named[name] = keys
    return named


class GymnasiumArm(PriorArm, Learner):
    LACKS = ("file", "human")
    SWEPT_INSIDE = ("ppo", "network")
    ONLY_FOR: ClassVar = {"instruction": ("model",), "calibration": ("model",)}

    prompt: Prompt | None = None
    instruction: Text | None = None
    calibration: Calibration | None = None


class GymnasiumConfig(StudyConfig[GymnasiumArm], TaskKeys):
    """Where there are `tasks`, the methods below are for each of `tasks_to_run`."""

    tasks: Annotated[
        dict[TaskName, Task], Field(max_length=MAX_TASKS), BeforeValidator(_named_tasks)
    ] = Field(default_factory=dict)
    masks: bool
    samples: Samples
    max_descriptions: Count
    mechanism: Annotated[Literal["prior"], AnyCase] = "prior"
    scramble: Annotated[Literal["situations", "actions"], AnyCase] = "situations"
    prompt: Prompt
    calibration: Calibration = 0  # as in the release that had no such key
    strength: float = Field(alias="lambda", ge=0, le=1000)
    lambda_decay: Share
    prior: Shaping
    steps: Count
    network: MlpSettings
    ppo: PpoSettings
    trainer: Function | None = None
    trainer_options: dict[str, JsonValue] = Field(default_factory=dict)
    guidance_in: Annotated[Literal["reward", "info"], AnyCase] = "reward"
    primary: Annotated[Primary, AnyCase] = "return"
    episodes: int = Field(ge=1, le=100_000)
    greedy: Annotated[bool | Literal["auto"], AnyCase, either("true, false or auto")]
    guides_alone: bool = False  # an earlier release's stored answers may not cover that play

    _name: str = PrivateAttr("")  # of the task, if it is one of several
    _fingerprints: Mapping[tuple[str, str], str] = PrivateAttr({})  # by that name, and a key

    @model_validator(mode="before")
    @classmethod
    def _several_environments_are_tasks(cls, data: Any) -> Any:
        keys = {key.lower(): value for key, value in data.items()}
        if isinstance(keys.get("environment"), list) and "tasks" not in keys:
            keys["tasks"] = keys.pop("environment")
            return keys
        return data

    @model_validator(mode="before")
    @classmethod
    def _scripted_only_with_a_rule(cls, data: Any) -> Any:
        """The arm that every project starts with goes. One of the user's own is refused below."""

        def has_rule(keys: Any) -> bool:
            return isinstance(keys, Mapping) and any(
                k.lower() == "rule" and v for k, v in keys.items()
            )

        tasks = [
            t
            for k, v in data.items()
            if k.lower() == "tasks" and isinstance(v, Mapping)
            for t in v.values()
        ]
        arms, ruled = data.get("arms"), any(map(has_rule, (data, *tasks)))
        if not ruled and isinstance(arms, dict) and arms.get("scripted") == {"guide": "scripted"}:
            return data | {"arms": arms | {"scripted": None}}
        return data

    @model_validator(mode="after")
    def _can_be_run(self, info: ValidationInfo) -> Self:
        self._fingerprints = (info.context or {}).get("fingerprints", {})
        self.require_figures_among(FIGURES)
        for name, task in self.tasks.items():
            self._check_learner(task, "tasks", name)
        for name, one in self.tasks_to_run.items():
            one._check_task(*("tasks", name) if self.tasks else ())
        for name, arm in self.arms.items():
            if arm.guide == "scripted" and not any(t.rule for t in self.tasks_to_run.values()):
                raise KeyFaultError("arms", name, message="a scripted arm needs the study's `rule`")
        if self.trainer_options and not self.trainer:
            raise KeyFaultError("trainer_options", message="needs a `trainer`")
        return self

    def _check_learner(self, own: Learner, *keys: str) -> None:
        for key in ("network", "ppo"):
            if self.trainer and getattr(own, key):
                message = "is for guiderail's PPO; give your `trainer` its `trainer_options`"
                raise KeyFaultError(*keys, key, message=message)
            with blaming(*keys, key):
                changed(getattr(self, key), getattr(own, key))
        if own.trainer_options and not self.trainer:
            raise KeyFaultError(*keys, "trainer_options", message="needs a `trainer`")

    def _check_task(self, *keys: str) -> None:
        for key in (key for key in NEEDED if not getattr(self, key)):
            raise KeyFaultError(*keys, key, message="is missing, or lacks a value")
        given = {name: prototype not in (None, {}) for name, prototype in self.actions.items()}
        for name in (name for name in given if not given[name] and any(given.values())):
            raise KeyFaultError(
                *keys, "actions", name, message="needs a prototype, as the others have"
            )
        if self.primary == "steps_to_threshold" and self.threshold is None:
            message = "is missing; `primary: steps_to_threshold` needs the return to reach"
            raise KeyFaultError(*keys, "threshold", message=message)
        for name, _, arm in self.variants.values():
            self._check_learner(arm, "arms", name)
            size, own = self.with_learner(arm).ppo.batch_size, ("arms", name) if arm.ppo else keys
            if size > MAX_BATCH:
                message = f"times `num_steps` is over {MAX_BATCH:,}"
                raise KeyFaultError(*own, "ppo", "num_envs", message=message)
            if self.steps > MAX_ITERATIONS * size:
                message = f"needs over {MAX_ITERATIONS:,} iterations of `ppo`"
                raise KeyFaultError(*keys, "steps", message=message)

    @cached_property
    def tasks_to_run(self) -> dict[str, Self]:
        """By name, each as a whole config with one task."""
        found = {}
        for name, task in self.tasks.items():
            own = {
                key: getattr(task, key) for key in task.model_fields_set - {*Learner.model_fields}
            }
            found[name] = self.with_learner(task).model_copy(update=own | {"tasks": {}})
            found[name]._name = name
        return found or {self.name: self.model_copy()}

    def with_learner(self, own: Learner) -> Self:
        update = {key: changed(getattr(self, key), getattr(own, key)) for key in ("network", "ppo")}
        options = self.trainer_options | own.trainer_options
        return self.model_copy(update=update | {"trainer_options": options})

    @property
    def name(self) -> str:
        return self._name or EnvSpec.name_of(self.environment)

    @property
    def is_one_of_several(self) -> bool:
        return bool(self._name)

    def _fingerprint(self, *keys: str) -> str:
        return "".join(self._fingerprints.get((self.name, key), "") for key in keys)

    @property
    def task(self) -> EnvSpec:
        prototypes = tuple(self.actions.values())
        return EnvSpec(
            environment=self.environment,
            options=self.options,
            max_episode_steps=self.max_episode_steps,
            masks=self.masks,
            flatten=self.flatten,
            actions=tuple(self.actions),
            prototypes=None if prototypes[0] in (None, {}) else prototypes,
            fingerprint=self._fingerprint("environment"),
        )

    @property
    def own_trainer(self) -> Trainer | None:
        if not self.trainer:
            return None
        fingerprint = self._fingerprint("trainer")
        return Trainer(function=self.trainer, options=self.trainer_options, fingerprint=fingerprint)

    def words(self, *, ruled: bool) -> Words:
        return Words(
            describe=self.describe,
            rule=self.rule if ruled else None,
            situation=self.situation,
            fingerprint=self._fingerprint("describe", "situation", *["rule"] * ruled),
        )

    @property
    def sampling(self) -> Sampling:
        return Sampling(
            task=self.task,
            words=self.words(ruled=True),
            samples=self.samples,
            needs_success=self.primary == "success" and self.success is None,
            reads_info=isinstance(self.success, str),
            own_trainer=bool(self.trainer),
        )

    def advice(self, arm: GymnasiumArm) -> Advice:
        asks, scramble = arm.guide != "scripted", self.scramble if arm.guide == "scrambled" else ""
        return Advice(
            words=self.words(ruled=not asks),
            prompt=(arm.prompt or self.prompt) if asks else None,
            instruction=(arm.instruction or self.instruction) if asks else "",
            noise=1 if scramble == "actions" else arm.noise,
            scrambled=scramble == "situations",
        )

    def calibration_of(self, arm: GymnasiumArm) -> float:
        """A large model's liking for an action is more likely to be well founded."""
        given = self.calibration if arm.calibration is None else arm.calibration
        if given != "auto":
            return given
        return CALIBRATION if arm.answered_by and arm.answered_by.embedded else 0

    def penalty(self, arm: GymnasiumArm) -> KlPenalty | None:
        if arm.guide == "none":
            return None
        strength = self.strength if arm.strength is None else arm.strength
        advice = self.advice(arm)
        return KlPenalty(
            advice=advice, shaping=self.prior, strength=strength, decay=self.lambda_decay
        )
