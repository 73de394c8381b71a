"""What can change the result of each stage of the Gymnasium study."""

from pathlib import Path
from typing import Literal

from guiderail.envs import EnvSpec, Trainer, Words
from guiderail.guidance import Shaping
from guiderail.rl import MlpSettings, PpoSettings
from guiderail.study import Settings, renamed

WEIGHTS, CURVE, TEST = "weights.safetensors", "curve.csv", "test.csv"  # of a trained run

Success = float | str | None  # the least return, or a key of the last info. None is the usual rule.


class Sampling(Settings):
    task: EnvSpec
    words: Words
    samples: int  # steps
    needs_success: bool = False  # that the environment itself shows
    reads_info: bool = False  # for success
    own_trainer: bool = False


class Advice(Settings):
    """Where a prior comes from."""

    words: Words
    prompt: Path | None  # with none, the rule advises
    instruction: str
    noise: float  # the probability that a description's scores are permuted among the actions
    scrambled: bool = False  # each description gets the answer of another

    @property
    def asks(self) -> bool:
        return bool(self.prompt) and not self.scrambled


class Guidance(Settings):
    seeds: tuple[int, ...]  # none, where all seeds get the same prior
    actions: tuple[str, ...]
    advice: Advice
    steps: int  # that training will take
    max_descriptions: int
    calibration: float = 0


class KlPenalty(Settings):
    advice: Advice
    shaping: Shaping
    strength: float  # lambda
    decay: float  # the last share of training, over which it falls to zero


class Learning(Settings):
    seeds: tuple[int, ...]
    task: EnvSpec
    steps: int
    penalty: KlPenalty | None = renamed("penalty", "pull")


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
