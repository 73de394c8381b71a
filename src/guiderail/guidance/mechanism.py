"""What a mechanism is: a way to get advice, to scramble it, and to bring it to the learner."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from guiderail.envs.adapters.user.user_code import load
from guiderail.errors import GuiderailError, suggest
from guiderail.guidance import mechanisms
from guiderail.guidance.guides import is_embedded
from guiderail.io import options
from guiderail.io.settings import AnyCase, Settings
from guiderail.io.shipped import shipped
from guiderail.llm.cases import Case
from guiderail.llm.prompt import read_prompt
from guiderail.llm.question import Model, Question
from guiderail.rl.interfaces import Guidance
from guiderail.stats.terms import Fidelity

if TYPE_CHECKING:
    from guiderail.envs import Task
    from guiderail.guidance.students.examples import Examples, Player

MECHANISMS = {
    module.name: f"{mechanisms.__name__}.{module.name}:{module.name.capitalize()}"
    for module in iter_modules(mechanisms.__path__)
}

MIN_QUESTIONS, MAX_QUESTIONS = 10, 100_000

Advice = dict[str, Any]  # it is stored as JSON


class Keys(Settings):
    """The base of a mechanism's `Options`. Each field is a key of a study, a task or an arm."""

    OF_MODEL: ClassVar[tuple[str, ...]] = ()  # those that a scripted arm has no use for
    OF_TRAINING: ClassVar[tuple[str, ...]] = ()  # those that the advice does not depend on


class UndeclaredKeys(Keys):
    """Those of a mechanism that declares none.

    Attributes:
        mechanism_options: Any keys, for a mechanism of your own.
    """

    mechanism_options: options.Options = Field(default_factory=dict)


class StudentKeys(Keys):
    """For a mechanism whose advice a student can learn.

    Attributes:
        questions: For `prior`, `takeover` and `preferences`: how many situations the guide is asked
            about. A student learns from the answers, and advises in all others. A list compares
            several. By default every description is asked about, or 300 with a `picture`.
    """

    questions: int | None = Field(None, ge=MIN_QUESTIONS, le=MAX_QUESTIONS, strict=True)


class FormKeys(Keys):
    """For a mechanism whose questions have two forms.

    Attributes:
        form: The form of the questions. `auto` is `simple` for an embedded model or with
            `questions`, and otherwise `open`.
    """

    OF_MODEL: ClassVar[tuple[str, ...]] = ("form",)

    form: Annotated[Literal["auto", "simple", "open"], AnyCase] = "auto"


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What a mechanism works on.

    Attributes:
        task: The environment, the user's functions, and what random play meets.
        keys: An instance of the mechanism's `Options`.
        model: Whom to ask. It is None in a scripted arm, and asks nothing in a control.
        prompt: The template of its question, if it has one.
        gamma: The learner's discount.
        noise: The probability that each piece of advice is corrupted on purpose.
        calibration: Its strength.
        trial: Trains briefly with some guidance, on a seed that no run has, and gives the mean
            return. It takes a function from the strength to the guidance.
        practice: Trains as briefly with some guidance, and gives the policy as a player.
        examples: With `questions`, the steps that a student learns from.
        expects_embedded: Stands for `embedded` where there is no model yet, as in a check.
    """

    task: "Task"
    keys: Any
    model: Model | None = None
    prompt: Path | None = None
    gamma: float = 1
    noise: float = 0
    calibration: float = 0
    trial: Callable[[Callable[[float], Guidance]], float] | None = None
    practice: "Callable[[Guidance], Player] | None" = None
    examples: "Examples | None" = None
    expects_embedded: bool = False

    @property
    def instruction(self) -> str:
        """The task's."""
        return self.task.instruction

    @property
    def embedded(self) -> bool:
        """Whether the model runs in the job, and so is a small one."""
        return self.expects_embedded or is_embedded(self.model)

    @property
    def simple(self) -> bool:
        """Whether questions take the form that a small model can answer."""
        form = getattr(self.keys, "form", "auto")
        return self.embedded or bool(self.examples) if form == "auto" else form == "simple"

    @property
    def asked(self) -> Model:
        """The model, where there must be one."""
        assert self.model
        return self.model

    def question(self, choices: Sequence[str] = (), **values: Any) -> Question:
        """Fill in `prompt`, which may use `instruction` and `simple` beside the `values`."""
        if not self.prompt:
            raise GuiderailError(
                "`prompts`: add your mechanism's file, under its name in lower case"
            )
        values = {"instruction": self.instruction, "simple": self.simple} | values
        return read_prompt(self.prompt, tuple(choices), **values)


class Review(NamedTuple):
    """What can be said of some advice before any training.

    Attributes:
        fidelity: How near it is to the scripted guide's.
        cases: Its choices, for `guiderail advice`.
        text: The advice as a person would read it, for the report.
        tables: DataFrames to keep beside it, by name.
    """

    fidelity: Fidelity = Fidelity(share=None, in_sample=True)
    cases: Sequence[Case] = ()
    text: str = ""
    tables: Mapping[str, Any] = {}


class Mechanism:
    """How advice reaches the learner. The advice itself is a dict that can be stored as JSON.

    A subclass defines `ask`, `scramble` and `guidance`. It may define `blind`, and set these:

    - `Options`: a subclass of `Keys` with its own keys, which it then finds in `self.keys`.
    - `needs`: the parts of the task that the user must give, such as `describe`.
    - `reads`: those that it uses if they are there, and any of `noise` and `calibration`.
    - `script`: a key that `scripted` needs. Without a value for it, there is no scripted arm.
    - `strength`: the usual `lambda`.
    - `acts`: whether its guidance takes over or adjusts actions, so that the test needs it too.
    - `asks_in_training`: whether its guidance asks the model.
    - `method`: some sentences for the report.
    """

    Options: ClassVar[type[Keys]] = UndeclaredKeys
    needs: ClassVar[tuple[str, ...]] = ()
    reads: ClassVar[tuple[str, ...]] = ("describe",)
    script: ClassVar[str] = ""
    strength: ClassVar[float] = 1.0
    acts: ClassVar[bool] = False
    asks_in_training: ClassVar[bool] = True
    method: ClassVar[str] = ""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.task, self.keys = problem, problem.task, problem.keys

    @classmethod
    def takes(cls, key: str) -> bool:
        """Whether it has any use for a key of config."""
        return key in (*cls.needs, *cls.reads, cls.script, *cls.Options.model_fields)

    @classmethod
    def usual_prompt(cls) -> Path | None:
        """Where config names none. It is guiderail's own, if this is or extends one of ours."""
        ours = (kind for kind in cls.__mro__ if kind.__module__.startswith(mechanisms.__name__))
        names = ["action"] if cls.takes("actions") else [kind.__name__.lower() for kind in ours]
        return next(
            filter(Path.exists, (shipped(f"prompts/gymnasium/{n}.txt") for n in names)), None
        )

    def scripted(self) -> Advice:
        """The scripted guide's advice."""
        return {}

    def questions(self) -> list[Question]:
        """About what `ask` will ask, for `guiderail check`."""
        return []

    def ask(self) -> Advice:
        """The model's advice."""
        raise GuiderailError(f"`mechanism`: {type(self).__name__} should define `ask`")

    def scramble(self, advice: Advice, seed: int) -> Advice:
        """The scrambled control of one run: the model's answers in a random order."""
        raise GuiderailError(f"`mechanism`: {type(self).__name__} should define `scramble`")

    def blind(self, advice: Advice) -> Advice:
        """The blind control: the model's mean answer everywhere. Without it, no arm is blind."""
        raise GuiderailError(f"`mechanism`: {type(self).__name__} has no blind control")

    def review(self, advice: Advice, seed: int) -> Review:
        """The fidelity of any guide's advice, and its form for a reader."""
        return Review()

    def guidance(self, advice: Advice, strength: float, seed: int) -> Guidance:
        """How any guide's advice reaches the learner of one run. `strength` is the key `lambda`."""
        raise NotImplementedError

    def alone(self, advice: Advice, seed: int) -> Guidance | None:
        """The guide playing every step, if it can."""
        return None


def mechanism_named(name: str | type[Mechanism]) -> type[Mechanism]:
    """The class of a mechanism, from one of `MECHANISMS`, `module:Class` or the class itself."""
    if isinstance(name, str) and not MECHANISMS.get(name, name).partition(":")[2].isidentifier():
        raise GuiderailError(
            f"'{name}' is neither a mechanism nor `module:Class`; {suggest(name, MECHANISMS)}"
        )
    kind = load("mechanism", MECHANISMS.get(name, name) if isinstance(name, str) else name)
    if not (isinstance(kind, type) and issubclass(kind, Mechanism)):
        raise GuiderailError(f"{name} should be a subclass of guiderail.guidance.Mechanism")
    if kind.guidance is Mechanism.guidance:
        raise GuiderailError(f"{name} should define `guidance`, or it guides nothing")
    if not issubclass(kind.Options, Keys):
        raise GuiderailError(f"{name}: `Options` should be a subclass of guiderail.guidance.Keys")
    return kind
