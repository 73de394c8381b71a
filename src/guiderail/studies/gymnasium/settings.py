"""What can change the result of each stage of the Gymnasium study."""

from pathlib import Path
from typing import Literal

from guiderail.envs import EnvSpec, Trainer, Words, modules_of
from guiderail.guidance import MECHANISMS, MechanismKeys, Shaping
from guiderail.io.retired import retired
from guiderail.io.settings import renamed
from guiderail.report.terms import Twin
from guiderail.rl import MlpSettings, PpoSettings
from guiderail.study import Settings

WEIGHTS, CURVE, TEST = "weights.safetensors", "curve.csv", "test.csv"  # of a trained run

Success = float | str | None  # the least return, or a key of the info. None is the usual rule.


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

    _stored = retired("scrambled")

    @property
    def asks(self) -> bool:
        return bool(self.instruction) and not self.twin

    @property
    def modules(self) -> tuple[str, ...]:
        return *self.words.modules, *modules_of(MECHANISMS.get(self.mechanism, self.mechanism))


class Guiding(Settings):
    """How advice reaches the learner."""

    advice: Advice
    shaping: Shaping
    strength: float  # lambda
    decay: float  # the last share of training, over which it falls to zero
    gamma: float = 0  # of shaping


class Trial(Settings):
    """A brief training, for each candidate."""

    guiding: Guiding
    steps: int
    network: MlpSettings
    ppo: PpoSettings
    trainer: Trainer | None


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


class Learning(Settings):
    seeds: tuple[int, ...]
    task: EnvSpec
    steps: int
    penalty: Guiding | None = renamed("penalty", "pull")


class Training(Learning):
    network: MlpSettings
    ppo: PpoSettings


class OwnTraining(Learning):
    """The policy cannot be saved, so it is tested at once."""

    trainer: Trainer
    guidance_in: Literal["reward", "info"]
    episodes: int
    success: Success


class Test(Settings):
    seeds: tuple[int, ...]
    name: str  # of the task
    task: EnvSpec
    episodes: int
    success: Success


class GuideTest(Test):
    arm: str
    advice: Advice


class Evaluation(Test):
    arm: str
    greedy: bool | Literal["auto"]
    threshold: float | None
    guiding: Guiding | None = None  # where a guide can act in the test
