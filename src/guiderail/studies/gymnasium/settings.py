"""What can change the result of each stage of the Gymnasium study."""

from pathlib import Path

from guiderail.envs import EnvSpec, Words
from guiderail.guidance import Shaping
from guiderail.rl import MlpSettings, PpoSettings
from guiderail.study import Settings, renamed


class Sampling(Settings):
    task: EnvSpec
    words: Words
    samples: int  # steps


class Advice(Settings):
    """Where a prior comes from."""

    words: Words
    prompt: Path | None  # with none, the rule advises
    instruction: str
    noise: float  # the probability that a description's scores are permuted


class Guidance(Settings):
    seeds: tuple[int, ...]  # none, where all seeds get the same prior
    actions: tuple[str, ...]
    advice: Advice
    steps: int  # that training will take
    max_descriptions: int


class KlPenalty(Settings):
    advice: Advice
    shaping: Shaping
    strength: float  # lambda
    decay: float  # the last share of training, over which it falls to zero


class Training(Settings):
    seeds: tuple[int, ...]
    task: EnvSpec
    steps: int
    network: MlpSettings
    ppo: PpoSettings
    penalty: KlPenalty | None = renamed("penalty", "pull")


class Evaluation(Settings):
    seeds: tuple[int, ...]
    arm: str
    task: EnvSpec
    episodes: int
    greedy: bool
