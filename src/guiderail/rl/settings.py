"""The settings of PPO, for a study that steps several worlds side by side."""

from typing import Self

from pydantic import Field, model_validator

from guiderail.settings import Count, KeyFaultError, Rate, Settings, Share


class Descent(Settings):
    lr: Rate
    max_gradient_norm: float = Field(gt=0)
    adam_epsilon: float = Field(gt=0)


class Ppo(Descent):
    worlds: int = Field(ge=1, le=4096)
    steps: int = Field(ge=1, le=10_000)  # of each world, in a round
    epochs: int = Field(ge=1, le=100)
    minibatches: Count
    gamma: Share
    gae: Share
    clip: Rate
    lr_decay: Share  # the last part of training, over which the rate falls to zero
    entropy: float = Field(ge=0, le=100)
    value_weight: float = Field(ge=0)
    normalise: bool  # advantages

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if (items := self.worlds * self.steps) % self.minibatches:
            message = f"should divide the {items:,} world steps of a round"
            raise KeyFaultError("minibatches", message=message)
        return self
