"""The keys of config/studies/gymnasium.yaml, and those that a user must add."""

from collections import Counter
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    PrivateAttr,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from guiderail.envs import EnvSpec, Words
from guiderail.guidance import Shaping, action_question
from guiderail.rl import MlpSettings, PpoSettings
from guiderail.studies.gymnasium.settings import Advice, KlPenalty, Sampling
from guiderail.study import (
    AnyCase,
    Count,
    GuiderailError,
    KeyFaultError,
    OneOrMore,
    PriorArm,
    ProjectFile,
    Share,
    StudyConfig,
    checked_by,
)

FIGURES = ("learning_curves", "results")
MAX_ACTIONS = 256
MAX_SAMPLES = MAX_ITERATIONS = MAX_BATCH = 1_000_000


def _fingerprints_in(info: ValidationInfo) -> Mapping[str, str]:
    """`guiderail.run` gives one for each key that names code. It has loaded that code itself."""
    return dict((info.context or {}).get("fingerprints", {}))


def _module_is_there(name: str, info: ValidationInfo) -> str:
    if _fingerprints_in(info):
        return name
    module, colon, _ = name.partition(":")
    if colon and (module.endswith(".py") or not all(map(str.isidentifier, module.split(".")))):
        meant = module.removesuffix(".py").replace("\\", "/").strip("./").replace("/", ".")
        raise ValueError(f"'{module}' should name a module as `import` would, such as '{meant}'")
    if colon and not find_spec(top := module.partition(".")[0]):
        raise ValueError(f"there is no {top}.py in the project's root, and no package '{top}'")
    return name


def _names_a_function(name: str) -> str:
    if not name.partition(":")[2].isidentifier():
        raise ValueError("should be `module:function`, such as `car:describe` for one in car.py")
    return name


def _tells_descriptions_apart(prompt: Path) -> None:
    first, second = (action_question(prompt, "(instruction)", ("a", "b"), text) for text in "12")
    if first == second:
        raise GuiderailError(f"{prompt}: never uses {{{{ description }}}}")


def _is_there(path: Path) -> Path:
    if not (path := path.expanduser()).exists():
        raise ValueError(
            f"there is no file or folder {str(path)!r} (paths start at the project's root)"
        )
    if Path.cwd().is_relative_to(path.resolve()):
        raise ValueError("holds the whole project; name the files or folders that your code reads")
    return path


def _by_name(actions: Any) -> Any:
    """A list names the numbered actions in turn."""
    if not isinstance(actions, list | Mapping):
        raise ValueError("should be a list of names, or names with a prototype each")
    for name in actions:
        if not isinstance(name, str | int | float) or isinstance(name, bool):
            raise ValueError(f"{name!r} is no name; put it in quotes")
    names = [str(name).strip() for name in actions]
    for name, times in Counter(names).items():
        if times > 1:
            raise ValueError(f"two actions are called '{name}', so a model could not choose")
    values = actions.values() if isinstance(actions, Mapping) else [None] * len(names)
    return dict(zip(names, values, strict=True))


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
Function = Annotated[Text, AfterValidator(_names_a_function), AfterValidator(_module_is_there)]
ProjectPath = Annotated[Path, AfterValidator(_is_there)]
Prompt = Annotated[ProjectFile, checked_by(_tells_descriptions_apart)]


class GymnasiumArm(PriorArm):
    LACKS = ("file", "human")
    ONLY_FOR: ClassVar = {"instruction": ("model",)}

    prompt: Prompt | None = None
    instruction: Text | None = None


class GymnasiumConfig(StudyConfig[GymnasiumArm]):
    environment: Annotated[Text, AfterValidator(_module_is_there)]
    options: dict[str, JsonValue] = Field(default_factory=dict)
    data: Annotated[tuple[ProjectPath, ...], OneOrMore] = ()
    instruction: Text
    actions: Annotated[
        dict[Text, JsonValue],
        Field(min_length=2, max_length=MAX_ACTIONS),
        BeforeValidator(_by_name),
    ]
    describe: Function
    rule: Function | None = None
    max_episode_steps: int | None = Field(None, ge=1, lt=EnvSpec.MAX_EPISODE)
    masks: bool
    samples: int = Field(ge=1, le=MAX_SAMPLES)
    max_descriptions: Count
    mechanism: Annotated[Literal["prior"], AnyCase] = "prior"
    prompt: Prompt
    strength: float = Field(alias="lambda", ge=0, le=1000)
    lambda_decay: Share
    prior: Shaping
    steps: Count
    network: MlpSettings
    ppo: PpoSettings
    episodes: int = Field(ge=1, le=100_000)
    greedy: bool

    _fingerprints: Mapping[str, str] = PrivateAttr({})

    @model_validator(mode="before")
    @classmethod
    def _scripted_only_with_a_rule(cls, data: Any) -> Any:
        """The arm that every project starts with goes. One of the user's own is refused below."""
        ruled = any(key.lower() == "rule" and value for key, value in data.items())
        arms = data.get("arms")
        if not ruled and isinstance(arms, dict) and arms.get("scripted") == {"guide": "scripted"}:
            return data | {"arms": arms | {"scripted": None}}
        return data

    @model_validator(mode="after")
    def _can_be_run(self, info: ValidationInfo) -> Self:
        self.require_figures_among(FIGURES)
        for name, arm in self.arms.items():
            if arm.guide == "scripted" and not self.rule:
                raise KeyFaultError("arms", name, message="a scripted arm needs the study's `rule`")
        given = {name: prototype not in (None, {}) for name, prototype in self.actions.items()}
        for name in (name for name in given if not given[name] and any(given.values())):
            raise KeyFaultError("actions", name, message="needs a prototype, as the others have")
        if self.ppo.batch_size > MAX_BATCH:
            raise KeyFaultError(
                "ppo", "num_envs", message=f"times `num_steps` is over {MAX_BATCH:,}"
            )
        if self.steps > MAX_ITERATIONS * self.ppo.batch_size:
            raise KeyFaultError(
                "steps", message=f"needs over {MAX_ITERATIONS:,} iterations of `ppo`"
            )
        self._fingerprints = _fingerprints_in(info)
        return self

    @property
    def task(self) -> EnvSpec:
        prototypes = tuple(self.actions.values())
        return EnvSpec(
            environment=self.environment,
            options=self.options,
            max_episode_steps=self.max_episode_steps,
            masks=self.masks,
            actions=tuple(self.actions),
            prototypes=None if prototypes[0] in (None, {}) else prototypes,
            fingerprint=self._fingerprints.get("environment", ""),
        )

    def words(self, *, ruled: bool) -> Words:
        keys = ("describe", "rule") if ruled else ("describe",)
        fingerprint = "".join(self._fingerprints.get(key, "") for key in keys)
        return Words(
            describe=self.describe, rule=self.rule if ruled else None, fingerprint=fingerprint
        )

    @property
    def sampling(self) -> Sampling:
        return Sampling(task=self.task, words=self.words(ruled=True), samples=self.samples)

    def advice(self, arm: GymnasiumArm) -> Advice:
        asks = arm.guide != "scripted"
        return Advice(
            words=self.words(ruled=not asks),
            prompt=(arm.prompt or self.prompt) if asks else None,
            instruction=(arm.instruction or self.instruction) if asks else "",
            noise=1 if arm.guide == "scrambled" else arm.noise,
        )

    def penalty(self, arm: GymnasiumArm) -> KlPenalty | None:
        if arm.guide == "none":
            return None
        strength = self.strength if arm.strength is None else arm.strength
        advice = self.advice(arm)
        return KlPenalty(
            advice=advice, shaping=self.prior, strength=strength, decay=self.lambda_decay
        )
