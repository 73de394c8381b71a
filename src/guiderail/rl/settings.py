"""The settings of the optimiser, of PPO and of the standard network. They need no JAX."""

from typing import Literal, Self

from pydantic import Field, model_validator

from guiderail.io.settings import Count, KeyFaultError, Rate, Settings, Share


class OptimiserSettings(Settings):
    """Adam, with a clipped gradient.

    Attributes:
        lr: The learning rate.
        max_gradient_norm: A longer gradient is scaled down to this.
        adam_epsilon: Added to Adam's denominator.
    """

    lr: Rate
    max_gradient_norm: float = Field(gt=0)
    adam_epsilon: float = Field(gt=0)


class PpoSettings(OptimiserSettings):
    """PPO on several environments side by side. An iteration is one rollout and one update.

    Attributes:
        num_envs: How many environments.
        num_steps: Of each environment, in an iteration.
        epochs: Passes over each rollout.
        minibatches: Gradient steps in each pass.
        gamma: The discount.
        gae_lambda: The lambda of generalised advantage estimation.
        clip: How far the probability ratio may move from 1.
        lr_decay: The last share of training, over which the learning rate falls to zero.
        entropy: The weight of the entropy bonus.
        value_weight: The weight of the value loss.
        normalise: Whether advantages are standardised in each minibatch.
    """

    num_envs: int = Field(ge=1, le=4096)
    num_steps: int = Field(ge=1, le=10_000)
    epochs: int = Field(ge=1, le=100)
    minibatches: Count
    gamma: Share
    gae_lambda: Share
    clip: Rate
    lr_decay: Share
    entropy: float = Field(ge=0, le=100)
    value_weight: float = Field(ge=0)
    normalise: bool

    @property
    def batch_size(self) -> int:
        """The steps of one iteration."""
        return self.num_envs * self.num_steps

    @model_validator(mode="after")
    def _divides(self) -> Self:
        if self.batch_size % self.minibatches:
            message = f"should divide the {self.batch_size:,} steps of an iteration"
            raise KeyFaultError("minibatches", message=message)
        return self


class MlpSettings(Settings):
    """The hidden layers of a multilayer perceptron.

    Attributes:
        width: Units in each.
        layers: How many.
    """

    width: int = Field(ge=1, le=4096)
    layers: int = Field(ge=1, le=16)


class NetworkSettings(MlpSettings):
    """The standard policy's layers.

    Attributes:
        memory: Whether the policy is recurrent. It then has a GRU of `width` units.
    """

    memory: bool = False


class ImageScales(Settings):
    shape: tuple[int, int, int]  # height, width and channels
    codes: int  # the kinds of cell in a channel, or 0 where it holds brightness
    middle: tuple[float, ...]  # of each channel
    reach: tuple[float, ...]


class TextScales(Settings):
    count: int  # of the texts in an observation
    length: int  # the words of each that the network reads
    vocabulary: tuple[int, ...]  # the words that were seen, in order
    constant: bool = False  # whether random play met only one text


class Scales(Settings):
    """What brings a network's inputs and values near 1. `Survey` measures it.

    Attributes:
        format: The version of the file that holds them.
        middle: Is taken from each plain number.
        reach: Then divides it.
        value: The unit of reward: random play's typical return, or 0 if it earned nothing.
        reward: The mean reward of a step.
        ends: The share of steps that terminate an episode.
        images: Each one's shape and scales. They follow the plain numbers.
        texts: Their count and vocabulary. They come last.
        cell: The width of the grid on which observations are counted, if they never recur.
        masked: Whether a mask ruled out some action.
    """

    format: Literal[1] = 1
    middle: tuple[float, ...]
    reach: tuple[float, ...]
    value: float
    reward: float = 0.0
    ends: float = 1.0
    images: tuple[ImageScales, ...] = ()
    texts: TextScales | None = None
    cell: float | None = None
    masked: bool = False

    @property
    def flat(self) -> bool:
        """All inputs are plain numbers."""
        return not (self.images or self.texts)

    def in_units(self) -> Self:
        """For rewards that have been divided by their unit, as a network's are."""
        reward = self.reward / self.value if self.value else 0.0
        return self.model_copy(update={"value": 1.0, "reward": reward})
