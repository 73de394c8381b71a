"""What can change a belief model, or a search."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from guiderail.envs.hanabi.variants import VariantName
from guiderail.io.settings import AnyCase, KeyFaultError, Share
from guiderail.rl.settings import OptimiserSettings
from guiderail.study import Count, Settings

Experiment = Annotated[Literal["self", "adaptation"], AnyCase]
Games = Annotated[int, Field(ge=1, le=100_000)]


class BeliefNetwork(Settings):
    """A belief model's network.

    Attributes:
        kind: `lstm` is the paper's, and `evidence` is guiderail's smaller one.
        width: Of each layer.
    """

    kind: Annotated[Literal["evidence", "lstm"], AnyCase]
    width: int = Field(ge=8, le=8192)


class Believing(OptimiserSettings):
    """The training of a belief model.

    Attributes:
        network: Its network.
        iterations: Of playing and then learning.
        games: In an iteration. Each is learned from once, from both seats.
        minibatches: In an iteration.
        lr_decay: The last share of training, over which the rate falls to zero.
        epsilon: As in instructQ.
        epsilon_spread: As in instructQ.
    """

    network: BeliefNetwork
    iterations: Count
    games: Games
    minibatches: Count
    lr_decay: Share
    epsilon: Share
    epsilon_spread: float = Field(ge=0)

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.games % self.minibatches:
            raise KeyFaultError("minibatches", message="should divide `games`")
        return self


class Sparta(Settings):
    """The search for one move.

    Attributes:
        rollouts: The most for a move.
        heat: Rollouts that run at once.
        margin: Points that a move must gain over the policy's own.
        standard_errors: Of that gain, which count against it.
        trust: Points added for each unit by which the policy prefers a move.
    """

    rollouts: int = Field(ge=20, le=10_000_000)
    heat: int = Field(ge=20, le=100_000)
    margin: float = Field(ge=0)
    standard_errors: float = Field(ge=0)
    trust: float = Field(ge=0)

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.rollouts % self.heat:
            raise KeyFaultError("heat", message="should divide `rollouts`")
        return self


class Searching(Sparta):
    """How much search is tested.

    Attributes:
        seeds: How many of the study's seeds search.
        deals: For each of those.
        belief_games: Games that a belief model is tested on.
    """

    seeds: Count
    deals: Games
    belief_games: Games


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
