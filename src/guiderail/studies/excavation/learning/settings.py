"""All that can change a trained policy."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from guiderail.envs.excavation.site import Level
from guiderail.io.settings import AnyCase, KeyFaultError, Rate
from guiderail.rl import PpoSettings
from guiderail.rl.settings import OptimiserSettings
from guiderail.study import Count, Settings

MAX_BATCH = 2_000_000  # steps; each is kept, in 1 to 4 kB


class Network(Settings):
    """The policy's network.

    Attributes:
        kind: guiderail's small one, or Terra's.
        widths: Of the small one's hidden layers. Terra's takes an empty list.
    """

    kind: Annotated[Literal["small", "terra"], AnyCase]
    widths: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field((), max_length=8)

    @model_validator(mode="after")
    def _widths_suit_it(self) -> Self:
        if bool(self.widths) != (self.kind == "small"):
            raise KeyFaultError(
                "widths", message="the small network needs them; for terra, give []"
            )
        return self


class Clone(OptimiserSettings):
    """Imitation of the scripted planner.

    Attributes:
        episodes: Of the planner, in whole batches of 64.
        epochs: Passes over the data.
        batch: The size of a minibatch.
    """

    episodes: int = Field(ge=1, le=100_000)
    epochs: Count
    batch: int = Field(ge=1, le=65_536)


class Ppo(PpoSettings):
    """PPO for the excavator.

    Attributes:
        iterations: Of training.
        num_envs: Environments that are stepped at once.
        num_steps: Of each environment, in an iteration.
        gamma: The discount.
        value_clip: The clip range of the value, if any.
    """

    iterations: Count
    num_envs: Count  # MAX_BATCH bounds these two together
    num_steps: Count
    gamma: Rate
    value_clip: float | None = Field(gt=0)

    @model_validator(mode="after")
    def _batch_fits(self) -> Self:
        if self.batch_size > MAX_BATCH:
            message = f"times `num_steps` is past the limit of {MAX_BATCH:,}"
            raise KeyFaultError("num_envs", message=message)
        return self


class Curriculum(Settings):
    """Levels in order of difficulty.

    Attributes:
        levels: The easiest first.
        up_after: Successes in a row, after which an environment moves up a level.
        down_after: Failures in a row, after which it moves down.
    """

    levels: tuple[Level, ...] = Field(min_length=1, max_length=100)
    up_after: Count
    down_after: Count


class Lessons(Settings):
    """What a network is trained on."""

    seeds: tuple[int, ...]
    levels: tuple[Level, ...]
    mirrored: bool  # each map is also used turned and flipped
    network: Network


class Cloning(Lessons):
    clone: Clone
    gamma: float


class Training(Lessons):
    rewards: Literal["shaped", "dense", "sparse"]
    curriculum: Curriculum | None
    ppo: Ppo


class Imported(Settings):
    file: Path
