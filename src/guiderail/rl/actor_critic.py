"""The standard policy: a choice among named actions, or a Gaussian over continuous ones."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from guiderail.io.settings import Settings
from guiderail.rl import networks, ppo, weights
from guiderail.rl.features import features
from guiderail.rl.interfaces import Agent, Env
from guiderail.rl.prototypes import prior_width
from guiderail.rl.settings import MlpSettings, Scales

KEY = "guiderail.gymnasium"
FIRST_LOG_STD = -0.5
MAX_HORIZON = 1000  # steps


class Architecture(Settings):
    """The header of a policy's file."""

    format: Literal[1] = 1
    network: MlpSettings
    scales: Scales
    names: int
    points: tuple[tuple[float, ...], ...] | None  # the prototypes, if actions are continuous
    inputs: int | None = None  # where they are not all plain numbers

    @classmethod
    def of(cls, network: MlpSettings, scales: Scales, env: Env) -> Self:
        points = None if env.points is None else env.points.tolist()
        size = None if scales.flat else env.encoder.size
        scales = scales.in_units()
        return cls(
            network=network, scales=scales, names=env.num_actions, points=points, inputs=size
        )


class Inputs(NamedTuple):
    """What the network needs to evaluate an action that was taken."""

    observation: Float[Array, "steps inputs"]
    legal: Bool[Array, "steps names"]
    action: Array  # a name's place, or a point
    noise: Array  # what drew the action
    log_prior: Float[Array, "steps names"]


class Net(nn.Module):
    """The actor and the critic share only the features of images and texts."""

    architecture: Architecture

    @nn.compact
    def __call__(self, inputs: Array) -> tuple[Array, Array, Array]:
        own = self.architecture
        inputs = features(own.scales, inputs)

        def tower(outputs: int, scale: float) -> Array:
            x = networks.mlp(inputs, own.network.width, own.network.layers, nn.tanh)
            return networks.dense(outputs, scale)(x)

        size = len(own.points[0]) if own.points else own.names
        log_std = self.param("log_sigma", nn.initializers.constant(FIRST_LOG_STD), (size,))
        return tower(size, 1e-4), log_std, tower(1, 1)[..., 0]


def forward(architecture: Architecture, params: Any, inputs: Array) -> tuple[Array, Array, Array]:
    """Logits or a mean, the log of a continuous policy's standard deviation, and the value."""
    return Net(architecture).apply(params, inputs)  # type: ignore[return-value]


@partial(jax.jit, static_argnums=0)
def new_params(architecture: Architecture, key: Array, gamma: float = 0.0) -> Any:
    """The critic starts at random play's value. From 0, advantages would be mostly its error."""
    size = architecture.inputs or len(architecture.scales.middle)
    params: Any = Net(architecture).init(key, jnp.zeros((1, size)))
    scales, critic = architecture.scales, f"Dense_{2 * architecture.network.layers + 1}"
    horizon = 1 / jnp.maximum(1 - gamma * (1 - scales.ends), 1 / MAX_HORIZON)
    params["params"][critic]["bias"] += horizon * scales.reward / scales.value
    return params


def evaluate(architecture: Architecture, params: Any, steps: Inputs) -> ppo.PolicyOutput:
    output, log_std, value = forward(architecture, params, steps.observation)
    if not architecture.points:
        return ppo.categorical(output, value, steps.legal, steps.action, steps.log_prior)
    normal, std = jax.scipy.stats.norm.logpdf, jnp.exp(log_std)
    entropy = jnp.full_like(value, networks.gaussian_entropy(log_std).sum())
    # The prior is a mixture of Gaussians on the prototypes. One draw estimates the divergence.
    drawn, points = output + std * steps.noise, np.array(architecture.points, np.float32)
    near = normal(drawn[:, None], points, prior_width(points)).sum(axis=-1)
    log_prior = jax.nn.logsumexp(steps.log_prior + near, axis=-1)
    log_prob = normal(steps.action, output, std).sum(axis=-1)
    return ppo.PolicyOutput(log_prob, value, entropy, -entropy - log_prior)


def draw_noise(architecture: Architecture, random: np.random.Generator, *size: int) -> np.ndarray:
    """With none of it, a policy takes its likeliest action."""
    if architecture.points:
        return random.standard_normal((*size, len(architecture.points[0])), np.float32)
    return random.gumbel(size=(*size, architecture.names)).astype(np.float32)


def choose(architecture: Architecture, params: Any, inputs: Any, legal: Any, noise: Any) -> Array:
    output, log_std, _ = forward(architecture, params, inputs)
    if architecture.points:
        return output + jnp.exp(log_std) * noise  # type: ignore[no-any-return]
    return jnp.where(legal, output + noise, -jnp.inf).argmax(axis=-1)


def value(architecture: Architecture, params: Any, inputs: Any) -> Array:
    return forward(architecture, params, inputs)[2]


class Compiled(NamedTuple):
    choose: Callable[..., Array]
    value: Callable[..., Array]

    def act(self, params: Any, agents: Sequence[Agent], noise: np.ndarray) -> np.ndarray:
        inputs, legal = np.array([a.inputs for a in agents]), np.array([a.legal for a in agents])
        return np.asarray(self.choose(params, inputs, legal, noise))


@lru_cache(maxsize=1)  # seeds share them
def compiled(architecture: Architecture) -> Compiled:
    return Compiled(*(jax.jit(partial(function, architecture)) for function in (choose, value)))


class Policy(NamedTuple):
    """What `learn` trains.

    Attributes:
        architecture: The network's sizes, and the scales of its inputs.
        params: Its weights.
    """

    architecture: Architecture
    params: Any

    def save(self, path: Path) -> None:
        """Write it as safetensors.

        Args:
            path: The file.
        """
        weights.save_tree(path, self.params, KEY, self.architecture)

    @classmethod
    def load(cls, path: Path) -> Self:
        """What `save` wrote.

        Args:
            path: The file.
        """
        architecture = weights.read_header(path, KEY, Architecture, "Gymnasium")
        like = jax.eval_shape(partial(new_params, architecture), jax.random.key(0))
        return cls(architecture, weights.load_tree(path, like))
