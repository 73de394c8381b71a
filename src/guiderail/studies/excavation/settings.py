"""All that can change a dataset, a partition, the episodes worked under it, or their film."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from guiderail.llm.config import Form
from guiderail.study import Count, FigureSettings, Settings

BACKEND = "jax"
# Imported by name, so that they count only for the stages that ask a model.
GUIDING = f"{__package__}.guidance.model_guides"
PARTITIONING = f"{__package__}.guidance.model_partitions"
MAX_MACHINES, MAX_STEPS = 8, 10_000

Method = Literal["middle", "manual", "random", "scripted", "model"]
Player = Literal["scripted", "model"]
Driver = Literal["policy", "planner"]
Intervention = Literal["none", "script", "planner"]
Mode = Literal["driver", "operator", "intervention"]
Machines = Annotated[int, Field(ge=1, le=MAX_MACHINES)]
Steps = Annotated[int, Field(ge=1, le=MAX_STEPS)]


class Dataset(Settings):
    phase: Literal["train", "test"]  # they share no map
    levels: tuple[str, ...]
    first: int
    count: int
    source: Path | None  # a user's dataset, in place of the generators
    draws: tuple[int, ...] = ()  # the seeds that get maps of their own; with none, all share them

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.count)


def condition_of(intervention: Intervention) -> str:
    return f"{'no' if intervention == 'none' else intervention}_intervention"


class Stuck(Settings):
    """When a machine counts as stuck.

    Attributes:
        check_every: It is tested at delegations that fall on a multiple of this.
        window: The number of recent rewards that are added up.
        min_reward: Below this sum, it is stuck.
        cooldown: Steps between the end of one intervention and the next.
    """

    check_every: Count
    window: Count
    min_reward: float
    cooldown: int = Field(ge=0)


class Delegation(Settings):
    """When the delegator is asked, and what it is told.

    Attributes:
        every: Steps between two delegations.
        stuck_context: Whether a written question has a stuck machine's last actions and rewards.
        progress_context: Whether it has what lies around the machine.
    """

    every: Count
    stuck_context: bool
    progress_context: bool


class Asking(Settings):
    form: Form
    pictures: bool
    prompts: dict[str, Path]


class Limits(Settings):
    machines: int
    exact: bool  # as many regions as machines, and no fewer
    max_side: int | None  # of a region


class Partitioning(Settings):
    method: Method
    limits: Limits
    asking: Asking | None


class Cast(Settings):
    """Who delegates and who operates. With no delegator, only a stuck machine changes hands."""

    delegator: Player | None
    operator: Player | None
    offers: tuple[bool, ...]  # for each way in which the delegator is asked, if it may intervene

    @property
    def has_model(self) -> bool:
        return "model" in (self.delegator, self.operator)


class Guidance(Settings):
    draws: tuple[int, ...]  # the seeds that get answers of their own; with none, all share them
    levels: tuple[str, ...]
    guide: Player  # whose roles are judged, and corrupted
    partitioning: Partitioning
    cast: Cast
    writes: bool  # whether the guide is a model that is asked afresh at each moment
    noise: float  # the chance that a site, or a state, gets another's answer


class Working(Settings):
    """How the machines of one episode work."""

    machines: int
    driver: Driver
    max_steps: int
    exclusive: bool  # a cell in two regions belongs to the machine that starts nearer
    delegation: Delegation
    stuck: Stuck
    force: Literal["driver", "operator"] | None


class Evaluation(Settings):
    seeds: tuple[int, ...]
    arm: str
    levels: tuple[str, ...]
    episodes: int  # on each map
    interventions: tuple[Intervention, ...]
    working: Working
    cast: Cast
    asking: Asking | None  # of a model that is asked afresh at each moment
    filmed: tuple[int, str]  # the seed and the level whose first episode is kept


class Film(Settings):
    """The look of the GIF.

    Attributes:
        fps: Frames a second.
        panel_per_region: Whether each region has a panel of its own.
    """

    fps: float = Field(gt=0, le=50)
    panel_per_region: bool


class DigSettings(FigureSettings):
    film: Film
