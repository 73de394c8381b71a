"""The kinds of value in the study's config, and the keys that each task may set for itself."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user.user_code import EXTRAS
from guiderail.errors import GuiderailError
from guiderail.guidance.guides import action_question
from guiderail.guidance.mechanism import MECHANISMS, UndeclaredKeys, mechanism_named
from guiderail.guidance.mechanisms.subgoals import MAX_GOALS
from guiderail.io.options import Options
from guiderail.io.settings import (
    AnyCase,
    OneOrMore,
    ProjectFile,
    Share,
    Text,
    blaming,
    checked_by,
    without_removed,
)
from guiderail.study import Count, Settings

MAX_ACTIONS = 256
MAX_SAMPLES = 1_000_000


def _module_is_there(name: str, info: ValidationInfo) -> str:
    if "from_python" in (info.context or {}):  # `guiderail.run` loads the code itself
        return name
    module, colon, _ = name.partition(":")
    if colon and (module.endswith(".py") or not all(map(str.isidentifier, module.split(".")))):
        meant = module.removesuffix(".py").replace("\\", "/").strip("./").replace("/", ".")
        raise ValueError(f"'{module}' should name a module as `import` would, such as '{meant}'")
    if colon and not find_spec(top := module.partition(".")[0]):
        cure = EXTRAS.get(top, "")
        raise ValueError(
            f"there is no {top}.py in the project's root, and no package '{top}'{cure}"
        )
    return name


def _names_a_function(name: str) -> str:
    if not name.partition(":")[2].isidentifier():
        raise ValueError("should be `module:function`, such as `car:describe` for one in car.py")
    return name


def _tells_descriptions_apart(prompt: Path) -> None:
    ask = partial(action_question, prompt, "(instruction)", ("a", "b"))
    if any(ask("1", embedded=small) == ask("2", embedded=small) for small in (False, True)):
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


def _is_a_mechanism(name: str) -> str:
    name = name.lower() if name.lower() in MECHANISMS else name
    with blaming():
        mechanism_named(name)
    return name


def _sorted(functions: dict[str, str]) -> dict[str, str]:
    """The order in which a user lists goals would give a model the plan."""
    return dict(sorted(functions.items()))


def _as_lists(options: Any) -> Any:
    """A sweep marks a list that it has chosen as a tuple. The user's own tuples come packed."""
    if not isinstance(options, dict):
        return options
    return {name: list(value) if type(value) is tuple else value for name, value in options.items()}


def either(kinds: str) -> WrapValidator:
    """For a key that takes several kinds of value. Pydantic's own message names only the first."""

    def check(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"should be {kinds}, but is {value!r:.60}") from None

    return WrapValidator(check)


Function = Annotated[Text, AfterValidator(_names_a_function), AfterValidator(_module_is_there)]
ProjectPath = Annotated[Path, AfterValidator(_is_there)]
Prompt = Annotated[ProjectFile, checked_by(_tells_descriptions_apart)]
Calibration = Annotated[Share | Literal["auto"], AnyCase, either("auto, or a number from 0 to 1")]
Samples = Annotated[int, Field(ge=1, le=MAX_SAMPLES)]
MechanismName = Annotated[Text, AfterValidator(_module_is_there), AfterValidator(_is_a_mechanism)]
SweptOptions = Annotated[Options, BeforeValidator(_as_lists)]
Functions = Annotated[
    dict[Text, Function],
    Field(max_length=MAX_GOALS),
    BeforeValidator(without_removed),
    AfterValidator(_sorted),
]


def _declared_keys() -> Any:
    """Those of all mechanisms that come with guiderail, as one class."""
    kinds: dict[type, None] = dict.fromkeys(
        [UndeclaredKeys, *(mechanism_named(name).Options for name in MECHANISMS)]
    )
    bases = (
        kind for kind in kinds if not any(k is not kind and issubclass(k, kind) for k in kinds)
    )
    return type("MechanismKeys", tuple(bases), {"__module__": __name__})


MechanismKeys: Any = _declared_keys()


class TaskKeys(MechanismKeys):  # type: ignore[misc]
    """A task takes what it leaves out from the study.

    Attributes:
        environment: A Gymnasium id, `module:Id-v0` if a module registers it, or `module:function`
            for a function that returns one, or a vector of them. Or `envpool:ID`, `gymnax:ID` or
            `craftax:ID`.
        options: Keyword arguments for the environment.
        data: Files or folders that compiled code or another program reads for your code, so that a
            change to them trains again.
        instruction: What the model is told to do.
        actions: Names, in the order of their numbers. For continuous actions, a typical action for
            each name.
        describe: A function from an observation to a text.
        picture: What the model sees, with or without words: `true` for what the environment
            renders, or a function from an observation to an image.
        rule: The scripted guide: a function from an observation to an action's name or number, or
            to `None` for no advice.
        situation: For an environment in JAX: a function from an observation to whole numbers, which
            `describe` and `rule` then take.
        stuck: For `takeover`: a function that says whether the learner is stuck.
        progress: The scripted guide of `preferences`: a function from an observation to a number.
        features: For `formula`: a function from an observation to named numbers.
        goals: For `subgoals`: a test of the observation for each name.
        skills: Named functions that give an action, or `None` when they have ended.
        max_episode_steps: A time limit. It takes the place of the environment's own.
        flatten: Whether images are read as plain numbers.
        success: The least return that counts as a success, or the key of `info` that says so at
            any step. With `last:` before the key, only the last step counts.
        threshold: The return that the metric `steps_to_threshold` waits for.
    """

    environment: Annotated[Text, AfterValidator(_module_is_there)] = ""
    options: Options = Field(default_factory=dict)
    data: Annotated[tuple[ProjectPath, ...], OneOrMore] = ()
    instruction: Text = ""
    actions: Annotated[
        dict[Text, JsonValue],
        Field(min_length=2, max_length=MAX_ACTIONS),
        BeforeValidator(_by_name),
    ] = Field(default_factory=dict)
    describe: Function = ""
    picture: Annotated[bool | Function, Field(union_mode="left_to_right")] = False
    rule: Function | None = None
    situation: Function | None = None
    stuck: Function | None = None
    progress: Function | None = None
    features: Function | None = None
    goals: Functions = Field(default_factory=dict)
    skills: Functions = Field(default_factory=dict)
    max_episode_steps: int | None = Field(None, ge=1, lt=EnvSpec.MAX_EPISODE)
    flatten: bool = False
    success: Annotated[float | Text | None, either("a return, or a key of the info")] = None
    threshold: float | None = None


class Learner(Settings):
    """Keys that are laid over the study's.

    Attributes:
        network: Changes to the study's.
        ppo: Changes to the study's.
        trainer_options: Changes to the study's.
    """

    network: dict[str, Any] = Field(default_factory=dict)
    ppo: dict[str, Any] = Field(default_factory=dict)
    trainer_options: Options = Field(default_factory=dict)


class Task(TaskKeys, Learner):
    """One of several tasks.

    Attributes:
        masks: In place of the study's.
        samples: In place of the study's.
        margin: In place of the study's.
        steps: In place of the study's.
    """

    masks: bool = True
    samples: Samples = 1
    margin: float | None = Field(None, gt=0)
    steps: Count = 1
