"""Adam with a clipped gradient. The learning rate is an argument of each step."""

from typing import Any, NamedTuple, Protocol

import jax
import optax
from jaxtyping import Array

__all__ = ["TrainState", "apply_gradients", "init"]


class AdamSettings(Protocol):
    @property
    def max_gradient_norm(self) -> float: ...
    @property
    def adam_epsilon(self) -> float: ...


class TrainState(NamedTuple):
    """All that a gradient step changes.

    Attributes:
        params: The network's parameters.
        moments: The optimiser's state.
    """

    params: Any
    moments: Any


def _adam(settings: AdamSettings) -> optax.GradientTransformation:
    clip = optax.clip_by_global_norm(settings.max_gradient_norm)
    return optax.chain(clip, optax.scale_by_adam(eps=settings.adam_epsilon))


def init(params: Any, settings: AdamSettings) -> TrainState:
    """The state before any step.

    Args:
        params: A tree of arrays.
        settings: Anything with `max_gradient_norm` and `adam_epsilon`, such as `PpoSettings`.
    """
    return TrainState(params, _adam(settings).init(params))


def apply_gradients(
    state: TrainState, grads: Any, lr: Array | float, settings: AdamSettings
) -> TrainState:
    """One step down the gradient.

    Args:
        state: Before the step.
        grads: Of the loss, in the shape of the parameters.
        lr: The learning rate of this step.
        settings: As in `init`.
    """
    direction, moments = _adam(settings).update(grads, state.moments)
    return TrainState(jax.tree.map(lambda p, d: p - lr * d, state.params, direction), moments)
