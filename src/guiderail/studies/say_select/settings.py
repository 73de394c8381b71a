"""What can change the result of each Say-Select stage."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from guiderail.guidance import PriorSmoothing
from guiderail.io.settings import Share
from guiderail.report.terms import Twin
from guiderail.study import Count, Settings


class Learner(Settings):
    """Tabular Q-learning.

    Attributes:
        lr: The learning rate.
        epsilon: The chance of a random action.
        buffer: Episodes that are kept.
        batch: Episodes in an update.
    """

    lr: float = Field(gt=0, le=10)
    epsilon: Share
    buffer: int = Field(ge=1, le=1_000_000)
    batch: int = Field(ge=1, le=4096)

    @model_validator(mode="after")
    def _can_start(self) -> Self:
        if self.buffer <= self.batch:
            raise ValueError("`buffer` should hold more episodes than `batch`")
        return self


class Guidance(Settings):
    noise: float
    seeds: tuple[int, ...]  # none, where all seeds get the same prior


class Control(Settings):
    twin: Twin
    seeds: tuple[int, ...]


class Scripted(Guidance):
    weight: float


class FromFile(Guidance):
    """A prompt for the model, or a prior of the user's."""

    path: Path


class Training(Settings):
    seeds: tuple[int, ...]
    episodes: Count
    test_every: Count
    learner: Learner
    strength: float  # the paper's lambda
    shaping: PriorSmoothing | None  # with no prior, there is nothing to shape


class Evaluation(Settings):
    arm: str
    seeds: tuple[int, ...]
