"""The policy: a choice among the named actions, or a Gaussian over continuous ones."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from guiderail.rl import ppo, weights
from guiderail.studies.gymnasium.sample import Scales
from guiderail.studies.gymnasium.settings import Network
from guiderail.studies.gymnasium.world import World
from guiderail.study import Settings

KEY, FILE = "guiderail.gymnasium", "weights.safetensors"
FIRST_LOG_SIGMA = -0.5
INPUT_LIMIT = 10.0
PRIOR_WIDTH = 0.5  # of each prototype's Gaussian, as a share of the usual gap between two


class Shape(Settings):
    """The header of a policy's file. `scales` are applied to a flattened observation."""

    format: Literal[1] = 1
    network: Network
    scales: Scales
    names: int
    points: tuple[tuple[float, ...], ...] | None  # the prototypes, if actions are continuous

    @classmethod
    def of(cls, network: Network, scales: Scales, world: World) -> Self:
        points, names = world.actions.points, len(world.actions.named)
        listed = None if points is None else points.tolist()
        return cls(network=network, scales=scales, names=names, points=listed)


class Seen(NamedTuple):
    """What PPO judges a step by."""

    inputs: Float[Array, "steps inputs"]
    legal: Bool[Array, "steps names"]
    choice: Array  # a name's place, or a point
    noise: Array  # what drew the choice
    log_prior: Float[Array, "steps names"]


class Net(nn.Module):
    """The actor and the critic share nothing."""

    shape: Shape

    @nn.compact
    def __call__(self, inputs: Array) -> tuple[Array, Array, Array]:
        scales, points = self.shape.scales, self.shape.points
        inputs = (inputs - jnp.array(scales.middle)) / jnp.array(scales.reach)

        def tower(outputs: int, scale: float) -> Array:
            start = partial(nn.initializers.variance_scaling, mode="fan_in", distribution="uniform")
            x = inputs.clip(-INPUT_LIMIT, INPUT_LIMIT)
            for _ in range(self.shape.network.layers):
                x = nn.tanh(nn.Dense(self.shape.network.width, kernel_init=start(2))(x))
            return nn.Dense(outputs, kernel_init=start(scale))(x)

        size = len(points[0]) if points else self.shape.names
        log_sigma = self.param("log_sigma", nn.initializers.constant(FIRST_LOG_SIGMA), (size,))
        return tower(size, 1e-4), log_sigma, tower(1, 1)[..., 0]


def forward(shape: Shape, params: Any, inputs: Array) -> tuple[Array, Array, Array]:
    """Logits or a mean, the log of a continuous policy's spread, and the value."""
    return Net(shape).apply(params, inputs)  # type: ignore[return-value]


@partial(jax.jit, static_argnums=0)
def new_params(shape: Shape, key: Array) -> Any:
    return Net(shape).init(key, jnp.zeros((1, len(shape.scales.middle))))


def judge(shape: Shape, params: Any, seen: Seen) -> ppo.Judged:
    output, log_sigma, value = forward(shape, params, seen.inputs)
    if not shape.points:
        return ppo.judge_choice(output, value, seen.legal, seen.choice, seen.log_prior)
    normal, sigma = jax.scipy.stats.norm.logpdf, jnp.exp(log_sigma)
    entropy = jnp.full_like(value, (log_sigma + 0.5 * np.log(2 * np.pi * np.e)).sum())
    # The prior is a mixture of Gaussians on the prototypes. One draw estimates the divergence.
    drawn, points = output + sigma * seen.noise, np.array(shape.points, np.float32)
    near = normal(drawn[:, None], points, _prior_width(points)).sum(axis=-1)
    log_prior = jax.nn.logsumexp(seen.log_prior + near, axis=-1)
    return ppo.Judged(
        normal(seen.choice, output, sigma).sum(axis=-1), value, entropy, -entropy - log_prior
    )


def _prior_width(points: np.ndarray) -> float:
    gaps = np.linalg.norm(points[:, None] - points, axis=-1)
    nearest = np.where(gaps > 0, gaps, max(gaps.max(), 1)).min(axis=1)
    return float(PRIOR_WIDTH * nearest.mean())


def draw_noise(shape: Shape, random: np.random.Generator, *size: int) -> np.ndarray:
    """With none of it, a policy takes its likeliest action."""
    if shape.points:
        return random.standard_normal((*size, len(shape.points[0])), np.float32)
    return random.gumbel(size=(*size, shape.names)).astype(np.float32)


Actor = Callable[[Any, Sequence[World], np.ndarray], np.ndarray]


@lru_cache(maxsize=1)  # seeds share one compiled function
def actor(shape: Shape) -> Actor:
    """Gives each world's choice, from the weights and some noise."""

    @jax.jit
    def choose(params: Any, inputs: Array, legal: Array, noise: Array) -> Array:
        output, log_sigma, _ = forward(shape, params, inputs)
        if shape.points:
            return output + jnp.exp(log_sigma) * noise
        return jnp.where(legal, output + noise, -jnp.inf).argmax(axis=-1)

    def act(params: Any, worlds: Sequence[World], noise: np.ndarray) -> np.ndarray:
        inputs, legal = np.array([w.inputs for w in worlds]), np.array([w.legal for w in worlds])
        return np.asarray(choose(params, inputs, legal, noise))

    return act


def save(folder: Path, shape: Shape, params: Any) -> None:
    weights.save_tree(folder / FILE, params, KEY, shape)


def load(folder: Path) -> tuple[Shape, Any]:
    shape = weights.read_header(folder / FILE, KEY, Shape, "Gymnasium")
    like = jax.eval_shape(partial(new_params, shape), jax.random.key(0))
    return shape, weights.load_tree(folder / FILE, like)
