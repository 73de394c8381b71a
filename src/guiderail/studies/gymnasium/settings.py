"""What can change the result of each stage of the Gymnasium study."""

from pathlib import Path
from typing import Any

from pydantic import Field, JsonValue

from guiderail.rl.prior import Shaping
from guiderail.rl.settings import Ppo
from guiderail.study import Settings

LONGEST = 10_000  # steps of an episode, in an environment that has no time limit
MAX_EPISODE = 1_000_000  # a time limit this long is one in name only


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
