"""What a mechanism is: a way to get advice, to scramble it, and to bring it to the learner."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from guiderail.envs.adapters.user_code import load
from guiderail.errors import GuiderailError, suggest
from guiderail.guidance.guides import is_embedded
from guiderail.guidance.keys import MECHANISMS, MechanismKeys
from guiderail.guidance.situations import Situations, random_episodes
from guiderail.io.shipped import shipped
from guiderail.llm.cases import Case
from guiderail.llm.prompt import read_prompt
from guiderail.llm.question import Model, Question
from guiderail.stats.terms import Fidelity

if TYPE_CHECKING:
    from guiderail.envs import CheckedEnv, Reader
    from guiderail.rl import Coaching, Prior

T = TypeVar("T")
Advice = dict[str, Any]  # it is stored as JSON


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What a mechanism works on.

    Attributes:
        instruction: What the agent should do.
        actions: Their names, if the user gave any.
        skills: Likewise.
        goals: Likewise.
        keys: Those that the mechanism names.
        prompt: The template of its question, if it has one.
        model: Whom to ask. It is None in a scripted arm, and asks nothing in a control.
        expects_embedded: Stands for `embedded` where there is no model yet, as in a check.
        get_env: Gives the `CheckedEnv`.
        get_reader: Gives the `Reader` of the user's functions.
        get_situations: Gives the `Situations` of random play. They are not there in training.
        samples: The steps of random play.
        gamma: The learner's discount.
        trial: Where there are several `candidates`, it trains briefly on a seed that no run has,
            and gives the mean return. It takes a function from the strength to the coaching.
    """

    instruction: str
    actions: tuple[str, ...]
    skills: tuple[str, ...]
    goals: tuple[str, ...]
    keys: MechanismKeys
    prompt: Path | None
    model: Model | None
    get_env: Callable[[], "CheckedEnv"]
    get_reader: Callable[[], "Reader"]
    get_situations: Callable[[], Situations]
    samples: int = 1
    gamma: float = 1
    trial: Callable[[Callable[[float], "Coaching"]], float] | None = None
    expects_embedded: bool = False

    @cached_property
    def env(self) -> "CheckedEnv":
        """It is made when it is first used."""
        return self.get_env()

    @cached_property
    def reader(self) -> "Reader":
        """Likewise."""
        return self.get_reader()

    @cached_property
    def situations(self) -> Situations:
        """Likewise."""
        return self.get_situations()

    @property
    def embedded(self) -> bool:
        """Whether the model runs in the job, and so is a small one."""
        return self.expects_embedded or is_embedded(self.model)

    @property
    def simple(self) -> bool:
        """Whether questions take the form that a small model can answer."""
        return self.embedded if self.keys.form == "auto" else self.keys.form == "simple"

    @property
    def asked(self) -> Model:
        """The model, where there must be one."""
        assert self.model
        return self.model

    def describe(self, agent: Any) -> str:
        """Its situation, in the user's words.

        Args:
            agent: As a coach is given it.
        """
        return self.reader.read(agent.observation, agent.info, ruled=False)[0]

    def sampled(self, measure: Callable[[Any], T]) -> list[T]:
        """A measure at each step of random play. Every call plays the same steps.

        Args:
            measure: Takes an agent, as a coach does.
        """
        steps = random_episodes(self.env, self.samples, named=True)
        return [measure(agent) for _ in steps for agent in self.env.agents if agent.active]

    def question(self, choices: Sequence[str] = (), **values: Any) -> Question:
        """From `prompt`, which may also use `instruction` and `simple`.

        Args:
            choices: The answers to score, if any.
            values: For the template.
        """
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

    A subclass defines `ask`, `scramble`, and `coaching` or `prior`. It may define `blind`, and
    set these:

    - `needs`: the keys that the user must give.
    - `reads`: the others that it takes, among `MechanismKeys` and the user's functions.
    - `script`: a key that `scripted` needs. Without a value for it, there is no scripted arm.
    - `strength`: the usual `lambda`.
    - `acts`: whether its coaches take over or adjust, so that the test needs them too.
    - `asks_in_training`: whether its coaches or its prior ask the model.
    - `method`: some sentences for the report.

    Args:
        problem: What it works on.
    """

    needs: ClassVar[tuple[str, ...]] = ()
    reads: ClassVar[tuple[str, ...]] = ("describe", "mechanism_options")
    script: ClassVar[str] = ""
    strength: ClassVar[float] = 1.0
    acts: ClassVar[bool] = False
    asks_in_training: ClassVar[bool] = True
    method: ClassVar[str] = ""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.keys = problem, problem.keys

    @classmethod
    def takes(cls, key: str) -> bool:
        """Whether it has any use for a key.

        Args:
            key: As in config.
        """
        return key in (*cls.needs, *cls.reads, cls.script)

    @classmethod
    def usual_prompt(cls) -> Path | None:
        """Where config names none. It is guiderail's own, if this is or extends one of ours."""
        ours = (
            kind for kind in cls.__mro__ if kind.__module__.startswith(f"{__package__}.mechanisms.")
        )
        paths = (shipped(f"prompts/gymnasium/{kind.__name__.lower()}.txt") for kind in ours)
        return next(filter(Path.exists, paths), None)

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
        """The scrambled control: the model's answers, in a random order. See `exchanged`.

        Args:
            advice: The model's.
            seed: The run's.
        """
        raise GuiderailError(f"`mechanism`: {type(self).__name__} should define `scramble`")

    def blind(self, advice: Advice) -> Advice:
        """The blind control: the model's mean answer everywhere. Without it there is no such arm.

        Args:
            advice: The model's.
        """
        raise GuiderailError(f"`mechanism`: {type(self).__name__} has no blind control")

    def review(self, advice: Advice, seed: int) -> Review:
        """Its fidelity, and its form for a reader.

        Args:
            advice: Any guide's.
            seed: The run's.
        """
        return Review()

    def coaching(self, advice: Advice, strength: float, seed: int) -> "Coaching | None":
        """Guidance inside a run's episodes.

        Args:
            advice: Any guide's.
            strength: The key `lambda`. At zero, this is not called.
            seed: The run's.
        """
        return None

    def prior(self, advice: Advice, strength: float, seed: int) -> "Prior | None":
        """Guidance in the learner's loss.

        Args:
            advice: Any guide's.
            strength: The key `lambda`.
            seed: The run's.
        """
        return None

    def alone(self, advice: Advice, seed: int) -> "Coaching | None":
        """The guide playing every step, if it can.

        Args:
            advice: As in `coaching`.
            seed: Likewise.
        """
        return None


def mechanism_named(name: str) -> type[Mechanism]:
    """The class of a mechanism.

    Args:
        name: One of `MECHANISMS`, or `module:Class`.
    """
    if name not in MECHANISMS and not name.partition(":")[2].isidentifier():
        raise GuiderailError(
            f"'{name}' is neither a mechanism nor `module:Class`; {suggest(name, MECHANISMS)}"
        )
    kind = load("mechanism", MECHANISMS.get(name, name))
    if not (isinstance(kind, type) and issubclass(kind, Mechanism)):
        raise GuiderailError(f"{name} should be a subclass of guiderail.guidance.Mechanism")
    if (kind.coaching, kind.prior) == (Mechanism.coaching, Mechanism.prior):
        raise GuiderailError(f"{name} should define `coaching` or `prior`, or it guides nothing")
    return kind
