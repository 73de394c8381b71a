"""What can change the result of a Hanabi train or evaluate stage."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from guiderail.envs.hanabi.variants import Hint, VariantName
from guiderail.study import AnyCase, Count, OneOrMore, Rate, Settings, Share, renamed

# A number, or several that each hold for an equal part of training.
Schedule = Annotated[
    tuple[Annotated[float, Field(ge=0, le=1000, strict=True)], ...],
    Field(min_length=1),
    OneOrMore,
]


class Network(Settings):
    observation: Annotated[Literal["canonical", "obl", "derived", "detailed"], AnyCase]
    width: int = Field(ge=1, le=8192)
    layers: int = Field(ge=0, le=16)  # on the private observation; with none, the LSTM reads that
    memory_layers: int = Field(ge=0, le=8)  # of an LSTM on the public one

    @model_validator(mode="after")
    def _has_layers(self) -> Self:
        if not (self.layers or self.memory_layers):
            raise ValueError("needs `layers` or `memory_layers`")
        return self


class Learner(Settings):
    MODULE: ClassVar[str]  # imported by name, so that a run depends on its own learner alone

    iterations: Count = renamed("iterations", "rounds")  # of playing and then learning
    games: int = Field(ge=1, le=1_000_000)  # at once, in an iteration
    gamma: Share
    lr: Rate
    lr_decay: Share  # the last part of training, over which the rate falls to zero
    bomb_ramp: Share  # the first part, over which a bomb-out comes to cost its whole score
    max_gradient_norm: float = Field(gt=0)
    adam_epsilon: float = Field(gt=0)
    beta: float = Field(ge=0, le=100)  # scales the prior's logits
    strength: Schedule = Field(alias="lambda")


class Ppo(Learner):
    MODULE = "guiderail.studies.hanabi.learning.instruct_ppo"

    moves: int | None = Field(
        ge=1, le=10_000
    )  # of each game in an iteration; None plays whole games
    epochs: int = Field(ge=1, le=100)
    minibatches: Count
    gae_lambda: Share = renamed("gae_lambda", "gae")
    clip: Rate
    value_weight: float = Field(ge=0)
    normalise: bool  # advantages
    entropy: Schedule  # with no prior; a prior's divergence takes its place

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if (items := self.items) % self.minibatches:
            raise ValueError(f"`minibatches` should divide the {items:,} items of an iteration")
        return self

    @property
    def items(self) -> int:
        """Of an iteration: moves, or whole games as each player lived them."""
        return self.games * (self.moves or 2)

    @property
    def updates(self) -> int:
        return self.epochs * self.minibatches


class Q(Learner):
    MODULE = "guiderail.studies.hanabi.learning.instruct_q"

    updates: int = Field(ge=1, le=10_000)  # in an iteration
    batch: int = Field(ge=1, le=100_000)  # one player's whole games
    buffer: int = Field(ge=1, le=10_000_000)  # games
    burn_in: int = Field(ge=0)  # games before learning starts
    target_every: Count  # updates
    steps: int = Field(ge=1, le=20)  # of reward before bootstrapping
    epsilon: Share  # each player in each game explores with this to a power
    epsilon_spread: float = Field(ge=0)  # from 1 to 1 plus this

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.buffer < max(self.games, self.burn_in):
            raise ValueError("`buffer` should hold at least `games` and `burn_in`")
        return self


class Training(Settings):
    seeds: tuple[int, ...]
    variant: VariantName
    network: Network
    learner: Ppo | Q
    start: Path | None  # a checkpoint of the user's
    instruction: Path | None = None  # whose text the checkpoint keeps
    tests: Count  # points on the learning curve
    test_games: Count


class Entrant(Settings):
    """An arm, and the inputs that hold its runs."""

    arm: str
    tasks: dict[str, Hint | None]  # its instructions, each with the rule that it states
    runs: dict[int, str]


class Evaluation(Settings):
    variant: VariantName
    games: Count
    entrants: tuple[Entrant, ...]
