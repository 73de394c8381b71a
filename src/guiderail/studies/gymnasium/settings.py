"""What can change the result of each stage of the Gymnasium study."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, JsonValue, model_validator

from guiderail.rl.prior import Shaping
from guiderail.settings import Count, Rate, Share
from guiderail.study import Settings

LONGEST = 10_000  # steps of an episode, in an environment that has no time limit


def module_of(name: str) -> tuple[str, ...]:
    """The module that `module:function` or `module:Id-v0` names, if there is one."""
    return (name.partition(":")[0],) if ":" in name else ()


class Task(Settings):
    environment: str  # an id, or `module:function`
    options: dict[str, JsonValue]
    max_episode_steps: int | None
    masks: bool
    actions: tuple[str, ...]
    prototypes: tuple[Any, ...] | None  # what each name stands for, unless that is its number


class Words(Settings):
    """The user's functions, as `module:function`."""

    describe: str
    rule: str | None


class Sampling(Settings):
    task: Task
    words: Words
    samples: int  # steps


class Advice(Settings):
    """Where a prior comes from."""

    words: Words
    prompt: Path | None  # with none, the rule advises
    instruction: str
    noise: float  # the chance that a description's scores are permuted


class Guidance(Settings):
    seeds: tuple[int, ...]  # none, where all seeds get the same prior
    actions: tuple[str, ...]
    advice: Advice
    steps: int  # that training will take
    max_descriptions: int


class Network(Settings):
    width: int = Field(ge=1, le=4096)
    layers: int = Field(ge=1, le=16)


class Ppo(Settings):
    worlds: int = Field(ge=1, le=1024)
    steps: int = Field(ge=1, le=10_000)  # of each world, in a round
    epochs: int = Field(ge=1, le=100)
    minibatches: Count
    gamma: Share
    gae: Share
    clip: Rate
    lr: Rate
    lr_decay: Share  # the last part of training, over which the rate falls to zero
    entropy: float = Field(ge=0, le=100)
    value_weight: float = Field(ge=0)
    normalise: bool  # advantages
    max_gradient_norm: float = Field(gt=0)
    adam_epsilon: float = Field(gt=0)

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if (items := self.worlds * self.steps) % self.minibatches:
            raise ValueError(f"`minibatches` should divide the {items:,} steps of a round")
        return self


class Pull(Settings):
    advice: Advice
    shaping: Shaping
    strength: float  # lambda
    decay: float  # the last part of training, over which the pull falls to zero


class Training(Settings):
    seeds: tuple[int, ...]
    task: Task
    steps: int
    network: Network
    ppo: Ppo
    pull: Pull | None


class Evaluation(Settings):
    seeds: tuple[int, ...]
    arm: str
    task: Task
    episodes: int
    greedy: bool
