"""The learners' settings."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from guiderail.io.settings import KeyFaultError, Rate, Share
from guiderail.study import Count, Settings

Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(min_length=1, max_length=8)
]
Size = Annotated[float, Field(ge=0, le=1000)]
Batch = Annotated[int, Field(ge=2, le=1_000_000)]


class Choosing(Settings):
    """How training chooses among a plan's modes.

    Attributes:
        beta: How strongly it prefers a mode of higher value.
        uniform_episodes: Episodes at the start, in which values count for nothing.
        decay: Of a mode's uncertainty, each time that it is chosen.
        floor: The least that this uncertainty falls to.
    """

    beta: Size
    uniform_episodes: int = Field(ge=0)
    decay: Rate
    floor: Rate


class Ppo(Settings):
    """skrl's PPO.

    Attributes:
        widths: Of the hidden layers.
        rollout: Steps between two updates.
        epochs: Passes over the data.
        minibatches: In each epoch.
        gamma: The discount.
        gae_lambda: The lambda of generalised advantage estimation.
        clip: PPO's clip range.
        value_clip: The clip range of the value, if any.
        value_weight: Of the value loss.
        lr: The learning rate.
        lr_factor: Scales the rate after each epoch.
        log_std: The log of the first noise on actions.
        max_gradient_norm: Gradients are clipped to this norm.
        modes: How it chooses among a plan's modes.
    """

    MODULE: ClassVar = f"{__package__}.ppo"  # imported by name, to count for its own arms alone

    widths: Widths
    rollout: Batch
    epochs: Count
    minibatches: Count
    gamma: Share
    gae_lambda: Share
    clip: Rate
    value_clip: Size
    value_weight: Size
    lr: Rate
    lr_factor: Rate
    log_std: float = Field(ge=-20, le=0)
    max_gradient_norm: Size
    modes: Choosing

    @model_validator(mode="after")
    def _fills_its_minibatches(self) -> Self:
        if self.rollout < 2 * self.minibatches:
            raise KeyFaultError("minibatches", message="should be at most half of `rollout`")
        return self


class Td3(Settings):
    """skrl's TD3.

    Attributes:
        widths: Of the hidden layers.
        first_weights: The standard deviation of the first weights, in place of PyTorch's own.
        gamma: The discount.
        noise: On actions, to explore.
        batch: The size of a minibatch.
        updates: For each step.
        warm_up: Steps before learning starts.
        buffer: Steps that are kept.
        actor_lr: The actor's learning rate.
        critic_lr: The critics' learning rate.
        target_noise: On the target's actions.
        polyak: The share by which target networks follow at each update.
        policy_delay: Updates of the critics for each of the actor.
        normalise: Whether observations are normalised.
        max_gradient_norm: Gradients are clipped to this norm.
        modes: How it chooses among a plan's modes.
    """

    MODULE: ClassVar = f"{__package__}.td3"

    widths: Widths
    first_weights: Rate | None
    gamma: Share
    noise: Size
    batch: Batch
    updates: Count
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
    """Imitation of the controller.

    Attributes:
        episodes: Of the plan alone, with a finished pick.
        widths: Of the hidden layers.
        epochs: Passes over the data.
        batch: The size of a minibatch.
        lr: The learning rate.
        weight_decay: The optimiser's weight decay.
    """

    episodes: int = Field(ge=2, le=100_000)
    widths: Widths
    epochs: Count
    batch: Batch
    lr: Rate
    weight_decay: Share


class Budget(Settings):
    """How long a run trains.

    Attributes:
        steps: Of each run.
        test_every: Steps between two points of its learning curve.
        test_episodes: For each point, with no noise.
    """

    steps: Count
    test_every: Count
    test_episodes: int = Field(ge=1, le=10_000)


class Learning(Budget):
    """All of `training` in config.

    Attributes:
        ppo: The settings of PPO.
        td3: The settings of TD3.
        clone: How a clone learns to imitate the controller.
    """

    ppo: Ppo
    td3: Td3
    clone: Clone
