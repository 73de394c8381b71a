"""What can change a belief model, or a search."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from guiderail.envs.hanabi.variants import VariantName
from guiderail.study import AnyCase, Count, KeyFaultError, Rate, Settings, Share, renamed

Experiment = Annotated[Literal["self", "adaptation"], AnyCase]
Games = Annotated[int, Field(ge=1, le=100_000)]


class BeliefNetwork(Settings):
    kind: Annotated[Literal["evidence", "lstm"], AnyCase]
    width: int = Field(ge=8, le=8192)


class Believing(Settings):
    network: BeliefNetwork
    iterations: Count = renamed("iterations", "rounds")  # of playing and then learning
    games: Games  # in an iteration. Each is learned from once, from both seats
    minibatches: Count
    lr: Rate
    lr_decay: Share
    epsilon: Share  # as in instructQ
    epsilon_spread: float = Field(ge=0)
    max_gradient_norm: float = Field(gt=0)
    adam_epsilon: float = Field(gt=0)

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.games % self.minibatches:
            raise KeyFaultError("minibatches", message="should divide `games`")
        return self


class Sparta(Settings):
    rollouts: int = Field(ge=20, le=10_000_000)  # for a move, at most
    heat: int = Field(ge=20, le=100_000)  # rollouts at once
    margin: float = Field(ge=0)  # points to gain before the blueprint is left
    standard_errors: float = Field(ge=0)  # of the gain, which count against it
    trust: float = Field(ge=0)  # points for each unit of the blueprint's liking

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.rollouts % self.heat:
            raise KeyFaultError("heat", message="should divide `rollouts`")
        return self


class Searching(Sparta):
    seeds: Count  # the first so many of the study's
    deals: Games
    belief_games: Games  # that a belief model is tested on


class BeliefTraining(Settings):
    seeds: tuple[int, ...]
    believing: Believing


class SearchTest(Settings):
    seeds: tuple[int, ...]
    variant: VariantName
    experiment: Experiment
    arm: str  # the searcher's
    partner_arm: str
    beta: float  # scales an instructPPO partner's prior
    sparta: Sparta
    deals: Games
    belief_games: Games
