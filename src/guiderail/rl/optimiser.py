"""Adam with a clipped gradient, whose rate is an argument of each step."""

from typing import Any, NamedTuple, Protocol

import jax
import optax
from jaxtyping import Array


class Descent(Protocol):
    @property
    def max_gradient_norm(self) -> float: ...
    @property
    def adam_epsilon(self) -> float: ...


class Learning(NamedTuple):
    params: Any
    moments: Any


def _adam(settings: Descent) -> optax.GradientTransformation:
    clip = optax.clip_by_global_norm(settings.max_gradient_norm)
    return optax.chain(clip, optax.scale_by_adam(eps=settings.adam_epsilon))


def begin(params: Any, settings: Descent) -> Learning:
    return Learning(params, _adam(settings).init(params))


def descend(learning: Learning, slope: Any, lr: Array | float, settings: Descent) -> Learning:
    direction, moments = _adam(settings).update(slope, learning.moments)
    return Learning(jax.tree.map(lambda p, d: p - lr * d, learning.params, direction), moments)
