"""What can change the result of each stage of the Gymnasium study."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from guiderail.envs.adapters.spec import EnvSpec, Words
from guiderail.envs.adapters.user.trainer import Trainer
from guiderail.envs.success import Success
from guiderail.experiment.arm import Arm
from guiderail.guidance.mechanism import mechanism_named
from guiderail.report.terms import FigureSettings, Twin
from guiderail.rl import NetworkSettings, PpoSettings
from guiderail.studies.gymnasium.keys import MechanismKeys
from guiderail.study import Settings

if TYPE_CHECKING:
    from guiderail.envs import Task

CURVE, TEST, ACTIONS = "curve.csv", "test.csv", "actions.npy"  # in a run's folder


class Sampling(Settings):
    task: EnvSpec
    words: Words
    samples: int  # steps
    needs_success: bool = False  # that the environment itself shows
    reads_info: bool = False  # for success
    own_trainer: bool = False


class Advice(Settings):
    """Where an arm's advice comes from."""

    words: Words
    prompt: Path | None
    instruction: str  # with none, a script advises
    noise: float  # the probability that a description's scores are permuted among the actions
    twin: Twin | None = None  # the control that is made of the model's answers
    mechanism: str = "prior"
    keys: MechanismKeys = MechanismKeys()

    def task(self, spec: EnvSpec, samples: int) -> "Task":
        from guiderail.envs import Task  # planning does without Gymnasium

        return Task.of(spec, self.words, instruction=self.instruction, samples=samples)

    def arm(self, **more: Any) -> Arm:
        declared, given = mechanism_named(self.mechanism).Options.model_fields, dict(self.keys)
        given |= {} if "mechanism_options" in declared else self.keys.mechanism_options
        keys = {key: value for key, value in given.items() if key in declared}
        guide: Any = self.twin or ("model" if self.instruction else "scripted")
        return Arm(guide, self.mechanism, keys, noise=self.noise, **more)

    @property
    def asks(self) -> bool:
        return bool(self.instruction) and not self.twin


class Marking(Settings):
    """Of a model's answers that are first asked for in play. It changes no result."""

    rule: str | None

    def added_to(self, advice: Advice) -> Advice:
        words = advice.words.model_copy(update={"rule": self.rule})
        return advice.model_copy(update={"words": words})


class Guiding(Settings):
    """How advice reaches the learner."""

    advice: Advice
    strength: float  # lambda
    gamma: float = 0  # of shaping


class Trial(Settings):
    """A brief training, for each candidate or each round of questions."""

    guiding: Guiding
    steps: int
    network: NetworkSettings
    ppo: PpoSettings
    trainer: Trainer | None
    changes: dict[str, float] = Field(default_factory=dict)


class Guidance(Settings):
    seeds: tuple[int, ...]  # none, where all seeds get the same advice
    actions: tuple[str, ...]
    advice: Advice
    steps: int  # that training will take
    max_descriptions: int
    calibration: float = 0
    task: EnvSpec | None = None  # where a mechanism plays to get its advice
    samples: int = 0
    trial: Trial | None = None
    marked: Marking | None = None


class Learning(Settings):
    seeds: tuple[int, ...]
    task: EnvSpec
    steps: int
    penalty: Guiding | None
    novelty: float = 0
    # To `ppo` or `novelty`, over any that `tune` chose.
    changes: dict[str, float] = Field(default_factory=dict)
    marked: Marking | None = None


class Training(Learning):
    network: NetworkSettings
    ppo: PpoSettings


class OwnTraining(Learning):
    """guiderail cannot load the policy again, so it is tested at once."""

    trainer: Trainer
    guidance_in: Literal["reward", "info"]
    episodes: int
    success: Success


class Search(Settings):
    name: str  # of the task
    task: EnvSpec
    search: Literal["learner", "novelty"]
    candidates: tuple[dict[str, float], ...]


class Film(FigureSettings):
    task: EnvSpec
    seed: int


class Test(Settings):
    seeds: tuple[int, ...]
    name: str  # of the task
    task: EnvSpec
    episodes: int
    success: Success


class GuideTest(Test):
    arm: str
    advice: Advice
    marked: Marking | None = None


class StudentTest(Settings):
    name: str  # of the task
    task: EnvSpec
    arm: str
    guide: str


class Evaluation(Test):
    arm: str
    greedy: bool | Literal["auto"]
    threshold: float | None
    guiding: Guiding | None = None  # where a guide can act in the test
    marked: Marking | None = None


class Leaderboard(Settings):
    metric: str
    models: dict[str, str]  # the short name of each model arm's
    without_model: tuple[str, ...]  # the arms that set the scale. Plain unguided is the first.
    steps: dict[str, int]  # by task
