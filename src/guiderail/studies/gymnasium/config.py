"""The keys of config/studies/gymnasium.yaml, and those that a user must add."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    StringConstraints,
    model_validator,
)

from guiderail.envs.adapters.spec import MEASURES, EnvSpec, Words
from guiderail.envs.adapters.user.trainer import Trainer
from guiderail.errors import GuiderailError
from guiderail.guidance.mechanism import MECHANISMS, mechanism_named
from guiderail.guidance.smoothing import CALIBRATION
from guiderail.io.options import Options
from guiderail.io.settings import (
    AnyCase,
    KeyFaultError,
    ProjectFile,
    blaming,
    changed,
    without_removed,
)
from guiderail.rl import NetworkSettings, PpoSettings
from guiderail.studies.gymnasium import requirements
from guiderail.studies.gymnasium.arms import GymnasiumArm
from guiderail.studies.gymnasium.keys import (
    Calibration,
    Function,
    Learner,
    MechanismName,
    Prompt,
    Samples,
    Task,
    TaskKeys,
    either,
)
from guiderail.studies.gymnasium.settings import Sampling
from guiderail.study import Count, StudyConfig

FIGURES = ("learning_curves", "results", "film")
MAX_TUNED = 200
MAX_ITERATIONS = MAX_BATCH = 1_000_000
MAX_TASKS = 200
OWN_KEYS = "mechanism_options"
# With only these keys, the arm `scripted` is the one that every project starts with. It may go.
OF_USUAL_ARM = {"guide", "mechanism", "strength"}
IS_ID = re.compile(r"\S+-v\d+|[\w.]+:\S+")

# It is a cell of every table, which no spreadsheet may take for a formula.
TaskName = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100, pattern=r"^\w")]
Primary = Literal["return", "success", "solved", "training_return", "steps_to_threshold"]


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


class GymnasiumConfig(StudyConfig[GymnasiumArm], TaskKeys):
    """The keys of the study `gymnasium`. With `tasks`, its methods are for each of `tasks_to_run`.

    Attributes:
        tasks: Several tasks by name, each an environment or some keys of its own.
        masks: Whether to use the environment's action mask, if it has one.
        samples: Steps of random play before training. Lower it for a slow environment.
        max_descriptions: A run refuses to ask if training would meet more distinct descriptions
            than this.
        mechanism: How advice reaches the learner: `prior`, `takeover`, `subgoals`, `preferences`,
            `formula`, or your own `module:Class`. A list compares several.
        prompt: The template for `prior` and `takeover`. It may use `instruction`, `actions`,
            `description` and `embedded`.
        prompts: The templates of the other mechanisms, by name.
        calibration: How much of a model's liking for some actions is taken off, from 0 to 1. `auto`
            is 0.5 for an embedded model, and otherwise 0.
        strength: The strength of the guidance. By default it is 1 for `takeover` and `subgoals`,
            and 0.5 for the others.
        steps: Of each training run. Most tasks need more than the default.
        network: The policy's and the critic's.
        ppo: The settings of PPO.
        tune: How many settings of PPO to try on the unguided arm, with other seeds. Every arm gets
            the best. The strength of `novelty` is then tuned too.
        trainer: Your own learner in place of PPO, as `module:function`.
        trainer_options: More keyword arguments for it.
        guidance_in: Whether your trainer gets a prior as reward, or only in each step's `info`.
        primary: The metric that the verdict rests on.
        episodes: Of each seed's test.
        greedy: Whether the test takes the likeliest action. `auto` takes the way that did better on
            ten other episodes.
        guides_alone: Whether each guide also plays the test by itself. The model may meet new
            descriptions there.
        leaderboard: Whether each model arm gets one row for all tasks, and a card.
    """

    HANDED_DOWN: ClassVar = {
        **StudyConfig.HANDED_DOWN,
        **dict.fromkeys(("mechanism", "questions"), ("scripted", "model")),
    }

    tasks: Annotated[
        dict[TaskName, Task], Field(max_length=MAX_TASKS), BeforeValidator(_named_tasks)
    ] = Field(default_factory=dict)
    masks: bool
    samples: Samples
    max_descriptions: Count
    mechanism: MechanismName = "prior"
    prompt: Prompt
    prompts: dict[str, ProjectFile] = Field(default_factory=dict)
    calibration: Calibration
    strength: float | None = Field(None, alias="lambda", ge=0, le=1000)
    steps: Count
    network: NetworkSettings
    ppo: PpoSettings
    tune: int = Field(0, ge=0, le=MAX_TUNED, strict=True)
    trainer: Function | None = None
    trainer_options: Options = Field(default_factory=dict)
    guidance_in: Annotated[Literal["reward", "info"], AnyCase] = "reward"
    primary: Annotated[Primary, AnyCase] = "return"
    episodes: int = Field(ge=1, le=100_000)
    greedy: Annotated[bool | Literal["auto"], AnyCase, either("true, false or auto")]
    guides_alone: bool
    leaderboard: bool = False

    _name: str = PrivateAttr("")  # of the task, if it is one of several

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
    def _gather_keys_of_own_mechanisms(cls, data: Any) -> Any:
        """Those that a user's class declares go under `mechanism_options`, here and in each arm."""
        arms = data.get("arms") if isinstance(data.get("arms"), Mapping) else {}
        arms = {name: arm for name, arm in arms.items() if isinstance(arm, Mapping)}
        declared = set[str]()
        for given in (keys.get("mechanism") for keys in (data, *arms.values())):
            for name in given if isinstance(given, list) else [given]:
                with suppress(GuiderailError):  # the key `mechanism` tells of it
                    if isinstance(name, str) and name not in MECHANISMS:
                        declared |= mechanism_named(name).Options.model_fields.keys()
        if not (declared := declared - cls.model_fields.keys()):
            return data

        def gathered(keys: Mapping[str, Any]) -> dict[str, Any]:
            own = {key.lower(): value for key, value in keys.items() if key.lower() in declared}
            rest = {key: value for key, value in keys.items() if key.lower() not in declared}
            return rest | ({OWN_KEYS: rest.get(OWN_KEYS, {}) | own} if own else {})

        return gathered(data) | {"arms": data["arms"] | {n: gathered(a) for n, a in arms.items()}}

    def _expand(self, listed: str) -> Iterator[tuple[str, Any, GymnasiumArm]]:
        """Each guided arm gets its mechanism, and the controls that this needs."""
        for name, point, arm in super()._expand(listed):
            if arm.guide == "none":
                yield from ((name + end, point, own) for end, own in self._controls(arm).items())
            elif arm.of:
                if not arm.plays_for and (arm.guide != "blind" or arm.has_blind_twin):
                    yield name, point, arm
            else:
                arm = arm.model_copy(update={"mechanism": arm.mechanism or self.mechanism})
                if self._in_some_task(requirements.has_guide, arm):
                    yield name, point, arm
                    if self._in_some_task(requirements.has_residual, arm):
                        yield f"{name}_alone", {}, arm.plan_alone(name)
                elif listed != "scripted" or arm.model_fields_set - OF_USUAL_ARM:
                    needed = f"the study's `{arm.kind.script}`" if arm.kind.script else "`scripted`"
                    raise KeyFaultError("arms", listed, message=f"a scripted arm needs {needed}")

    @property
    def unused_keys(self) -> list[str]:
        return [key for key in self._own_keys if not requirements.is_used(self, key)]

    def references(self, name: str) -> list[str]:
        """Those with its mechanism, that learn."""
        arms = self.arms_to_run
        return [
            other
            for other in super().references(name)
            if arms[other].mechanism == arms[name].mechanism and not arms[other].plays_for
        ]

    def _controls(self, unguided: GymnasiumArm) -> dict[str, GymnasiumArm]:
        """By the end of its name, one for each kind of observation that guided arms have."""
        guided = (arm for arm in self.arms.values() if arm.guide in ("scripted", "model"))
        names = [one.mechanism or self.mechanism for arm in guided for _, one in arm.variants]
        arms = [unguided.model_copy(update={"mechanism": n}) for n in names or [self.mechanism]]
        seeing = [arm for arm in arms if arm.sees_goals]
        if unguided.mechanism or not seeing:
            return {"": unguided}
        return {"": seeing[0]} if seeing == arms else {"": unguided, "_subgoals": seeing[0]}

    def _in_some_task(self, test: Callable[[TaskKeys, GymnasiumArm], bool], arm: Any) -> bool:
        own = ({key: getattr(t, key) for key in t.model_fields_set} for t in self.tasks.values())
        return any(test(self.model_copy(update=keys), arm) for keys in [*own] or [{}])

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        self.require_figures_among(FIGURES)
        for name, task in self.tasks.items():
            self._check_learner(task, "tasks", name)
        for name, one in self.tasks_to_run.items():
            one._check_task(*("tasks", name) if self.tasks else ())
        requirements.check_arms(self)
        if self.leaderboard and self.primary not in ("return", "training_return"):
            raise KeyFaultError("leaderboard", message="needs a `primary` that is a return")
        arms = self.arms_to_run.values()
        if self.leaderboard and not (
            any(arm.is_plain for arm in arms) and any(arm.guide == "model" for arm in arms)
        ):
            raise KeyFaultError("leaderboard", message="needs a model arm and an unguided one")
        if self.trainer_options and not self.trainer:
            raise KeyFaultError("trainer_options", message="needs a `trainer`")
        if self.guidance_in == "info" and not self.trainer:
            raise KeyFaultError("guidance_in", message="needs a `trainer`")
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
        requirements.check_task(self, *keys)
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
    def design(self) -> Any:
        usual = super().design
        own = {name: task.margin for name, task in self.tasks.items() if task.margin}
        return usual.model_copy(update={"margins": usual.margins | own})

    @property
    def name(self) -> str:
        return self._name or EnvSpec.name_of(self.environment)

    @property
    def is_one_of_several(self) -> bool:
        return bool(self._name)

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
            prototypes=None if not prototypes or prototypes[0] in (None, {}) else prototypes,
        )

    def task_of(self, arm: GymnasiumArm) -> EnvSpec:
        if not arm.sees_goals:
            return self.task
        return self.task.model_copy(update={"goals": self.goals})

    @property
    def own_trainer(self) -> Trainer | None:
        if not self.trainer:
            return None
        return Trainer(function=self.trainer, options=self.trainer_options)

    def words(self, wanted: Callable[[str], bool] = lambda _: True) -> Words:
        """The user's functions under those keys that are `wanted`."""
        keys = filter(wanted, ("describe", "picture", "situation", "rule", *MEASURES, "skills"))
        given = {key: getattr(self, key) for key in keys if getattr(self, key)}
        return Words(
            describe=given.get("describe", ""),
            picture=given.get("picture", False),
            rule=given.get("rule"),
            situation=given.get("situation"),
            functions={key: given[key] for key in MEASURES if key in given},
            skills=given.get("skills", {}),
        )

    @property
    def sampling(self) -> Sampling:
        return Sampling(
            task=self.task,
            words=self.words(),
            samples=self.samples,
            needs_success=self.primary in ("success", "solved") and self.success is None,
            reads_info=isinstance(self.success, str),
            own_trainer=bool(self.trainer),
        )

    def calibration_of(self, arm: GymnasiumArm) -> float:
        """A large model's liking for an action is more likely to be well founded."""
        if not arm.kind.takes("calibration"):
            return 0
        given = self.calibration if arm.calibration is None else arm.calibration
        if given != "auto":
            return given
        return CALIBRATION if arm.answered_by and arm.answered_by.embedded else 0

    def strength_of(self, arm: GymnasiumArm) -> float:
        return next(s for s in (arm.strength, self.strength, arm.kind.strength) if s is not None)

    @property
    def gamma(self) -> float:
        """The learner's discount. A trainer that is told none is taken to have that of `ppo`."""
        told = self.trainer_options.get("gamma")
        return told if isinstance(told, int | float) else self.ppo.gamma

    def has(self, arm: GymnasiumArm) -> bool:
        """Whether this task has what the arm needs."""
        residual = not arm.plays_for or requirements.has_residual(self, arm)
        return residual and requirements.has_guide(self, arm)
