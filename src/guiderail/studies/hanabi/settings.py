"""What can change the result of a Hanabi stage."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from guiderail.envs.hanabi.variants import Hint, VariantName
from guiderail.io.settings import AnyCase, OneOrMore, ProjectFile, Rate, Share
from guiderail.report.terms import Twin
from guiderail.rl.settings import OptimiserSettings
from guiderail.study import Count, Settings

# A number, or several that each hold for an equal part of training.
Schedule = Annotated[
    tuple[Annotated[float, Field(ge=0, le=1000, strict=True)], ...],
    Field(min_length=1),
    OneOrMore,
]
# yes_no: the paper's, one for each last move and action. compact: one for each kind of last move.
Form = Literal["yes_no", "compact"]
# The end of a path in the archive, in which * stands for any part of a name.
Pattern = Annotated[str, Field(max_length=400, pattern=r"[^./]")]


class Network(Settings):
    """The agent's network.

    Attributes:
        observation: `canonical` is the standard one, and `obl` weights it by public counts.
            `derived` is 142 worked-out features, and `detailed` adds more, which pay only in a long
            run.
        width: Of each layer.
        layers: On the private observation. With none, the LSTM reads that.
        memory_layers: Of an LSTM on the public observation.
    """

    observation: Annotated[Literal["canonical", "obl", "derived", "detailed"], AnyCase]
    width: int = Field(ge=1, le=8192)
    layers: int = Field(ge=0, le=16)
    memory_layers: int = Field(ge=0, le=8)

    @model_validator(mode="after")
    def _has_layers(self) -> Self:
        if not (self.layers or self.memory_layers):
            raise ValueError("needs `layers` or `memory_layers`")
        return self


class Learner(OptimiserSettings):
    """What both learners have.

    Attributes:
        iterations: Of playing and then learning.
        games: Played at once, in an iteration.
        gamma: The discount.
        lr_decay: The last share of training, over which the rate falls to zero.
        bomb_ramp: The first share of training, over which losing every life comes to cost the whole
            score.
        beta: Scales the prior's logits.
        strength: The prior's weight. Each value of a list holds for an equal part of training.
    """

    MODULE: ClassVar[str]  # imported by name, so that a run depends on its own learner alone

    iterations: Count
    games: int = Field(ge=1, le=1_000_000)
    gamma: Share
    lr_decay: Share
    bomb_ramp: Share
    beta: float = Field(ge=0, le=100)
    strength: Schedule = Field(alias="lambda")


class Ppo(Learner):
    """instructPPO.

    Attributes:
        moves: Of each game, in an iteration. `null` plays whole games, which an LSTM needs.
        epochs: Passes over the data.
        minibatches: In each epoch.
        gae_lambda: The lambda of generalised advantage estimation.
        clip: PPO's clip range.
        value_weight: Of the value loss.
        normalise: Whether advantages are normalised.
        entropy: The weight of the entropy bonus, or its schedule. With a prior, the KL penalty
            takes its place.
    """

    MODULE = "guiderail.studies.hanabi.learning.instruct_ppo"

    moves: int | None = Field(ge=1, le=10_000)
    epochs: int = Field(ge=1, le=100)
    minibatches: Count
    gae_lambda: Share
    clip: Rate
    value_weight: float = Field(ge=0)
    normalise: bool
    entropy: Schedule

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
    """instructQ.

    Attributes:
        updates: In an iteration.
        batch: Whole games of one player, in an update.
        buffer: Games that are kept.
        burn_in: Games that are played before learning starts.
        target_every: Updates between two copies of the target network.
        steps: Of reward, before bootstrapping.
        epsilon: Each player in each game explores with this to some power.
        epsilon_spread: That power lies from 1 to 1 plus this.
    """

    MODULE = "guiderail.studies.hanabi.learning.instruct_q"

    updates: int = Field(ge=1, le=10_000)
    batch: int = Field(ge=1, le=100_000)
    buffer: int = Field(ge=1, le=10_000_000)
    burn_in: int = Field(ge=0)
    target_every: Count
    steps: int = Field(ge=1, le=20)
    epsilon: Share
    epsilon_spread: float = Field(ge=0)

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
    seed_offset: int = 0  # so that a warm start has other deals than the runs that follow it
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


class Guidance(Settings):
    variant: VariantName
    rule: Hint | None  # the exact rule that the instruction states, if it states one
    noise: float
    seeds: tuple[int, ...]  # none, where all seeds get the same prior


class Asked(Guidance):
    form: Form
    prompt: Path
    instruction: Path


class Control(Guidance):
    twin: Twin


class Imported(Guidance):
    path: Path


class Source(Settings):
    """Where the archive comes from.

    Attributes:
        url: Where to fetch it.
        file: A copy, in place of the download.
        max_megabytes: The limit on the download, and on what it unpacks to.
    """

    url: str = Field(pattern=r"^https?://")
    file: ProjectFile | None = None
    max_megabytes: int = Field(ge=1, le=1_000_000)


class Pretrained(Source):
    """The authors' checkpoints, and those to start from.

    Attributes:
        ppo_start: A checkpoint in place of instructPPO's warm start. `network` must match it.
        q_start: Likewise for instructQ.
    """

    ppo_start: Pattern | None = None
    q_start: Pattern | None = None


class Adoption(Settings):
    seeds: tuple[int, ...]  # one checkpoint each, in the order of their paths
    variant: VariantName
    agents: Pattern
    beliefs: Pattern | None = None  # the first that matches is the first seed's
    instruction: Path | None = None
