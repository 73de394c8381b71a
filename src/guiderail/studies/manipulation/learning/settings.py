"""The learners' settings."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from guiderail.study import Count, KeyFaultError, Rate, Settings, Share, renamed

Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(min_length=1, max_length=8)
]
Size = Annotated[float, Field(ge=0, le=1000)]
Batch = Annotated[int, Field(ge=2, le=1_000_000)]


class Choosing(Settings):
    beta: Size
    uniform_episodes: int = Field(ge=0)  # at the start, in which values count for nothing
    decay: Rate  # of a mode's uncertainty, each time that it is chosen
    floor: Rate


class Ppo(Settings):
    MODULE: ClassVar = f"{__package__}.ppo"  # imported by name, to count for its own arms alone

    widths: Widths
    rollout: Batch
    epochs: Count
    minibatches: Count
    gamma: Share
    gae_lambda: Share = renamed("gae_lambda", "gae")
    clip: Rate
    value_clip: Size
    value_weight: Size
    lr: Rate
    lr_factor: Rate  # after each epoch
    log_std: float = Field(ge=-20, le=0)
    max_gradient_norm: Size
    modes: Choosing

    @model_validator(mode="after")
    def _fills_its_minibatches(self) -> Self:
        if self.rollout < 2 * self.minibatches:
            raise KeyFaultError("minibatches", message="should be at most half of `rollout`")
        return self


class Td3(Settings):
    MODULE: ClassVar = f"{__package__}.td3"

    widths: Widths
    first_weights: Rate | None  # their standard deviation, in place of PyTorch's own start
    gamma: Share
    noise: Size
    batch: Batch
    updates: Count  # for each step
    warm_up: int = Field(ge=0)
    buffer: int = Field(ge=2, le=10_000_000)
    actor_lr: Rate
    critic_lr: Rate
    target_noise: Size
    polyak: Rate
    policy_delay: Count
    normalise: bool
    max_gradient_norm: Size
    modes: Choosing


class Clone(Settings):
    episodes: int = Field(ge=2, le=100_000)
    widths: Widths
    epochs: Count
    batch: Batch
    lr: Rate
    weight_decay: Share


class Budget(Settings):
    steps: Count
    test_every: Count  # steps
    test_episodes: int = Field(ge=1, le=10_000)


class Learning(Budget):
    """All of `training` in config."""

    ppo: Ppo
    td3: Td3
    clone: Clone
