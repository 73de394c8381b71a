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
from guiderail.rl.rollout import HostEnv
from guiderail.rl.settings import MlpSettings, Scales

KEY = "guiderail.gymnasium"
FIRST_LOG_STD = -0.5
INPUT_LIMIT = 10.0
PRIOR_WIDTH = 0.5  # of each prototype's Gaussian, as a share of the usual gap between two


class Architecture(Settings):
    """The header of a policy's file. `scales` are applied to a flattened observation."""

    format: Literal[1] = 1
    network: MlpSettings
    scales: Scales
    names: int
    points: tuple[tuple[float, ...], ...] | None  # the prototypes, if actions are continuous

    @classmethod
    def of(cls, network: MlpSettings, scales: Scales, env: HostEnv) -> Self:
        points = None if env.points is None else env.points.tolist()
        return cls(network=network, scales=scales, names=env.num_actions, points=points)


class Inputs(NamedTuple):
    """What the network needs to evaluate an action that was taken."""

    observation: Float[Array, "steps inputs"]
    legal: Bool[Array, "steps names"]
    action: Array  # a name's place, or a point
    noise: Array  # what drew the action
    log_prior: Float[Array, "steps names"]


class Net(nn.Module):
    """The actor and the critic share nothing."""

    architecture: Architecture

    @nn.compact
    def __call__(self, inputs: Array) -> tuple[Array, Array, Array]:
        own = self.architecture
        inputs = (inputs - jnp.array(own.scales.middle)) / jnp.array(own.scales.reach)

        def tower(outputs: int, scale: float) -> Array:
            x = inputs.clip(-INPUT_LIMIT, INPUT_LIMIT)
            x = networks.mlp(x, own.network.width, own.network.layers, nn.tanh)
            return networks.dense(outputs, scale)(x)

        size = len(own.points[0]) if own.points else own.names
        log_std = self.param("log_sigma", nn.initializers.constant(FIRST_LOG_STD), (size,))
        return tower(size, 1e-4), log_std, tower(1, 1)[..., 0]


def forward(architecture: Architecture, params: Any, inputs: Array) -> tuple[Array, Array, Array]:
    """Logits or a mean, the log of a continuous policy's standard deviation, and the value."""
    return Net(architecture).apply(params, inputs)  # type: ignore[return-value]


@partial(jax.jit, static_argnums=0)
def new_params(architecture: Architecture, key: Array) -> Any:
    return Net(architecture).init(key, jnp.zeros((1, len(architecture.scales.middle))))


def evaluate(architecture: Architecture, params: Any, steps: Inputs) -> ppo.PolicyOutput:
    output, log_std, value = forward(architecture, params, steps.observation)
    if not architecture.points:
        return ppo.categorical(output, value, steps.legal, steps.action, steps.log_prior)
    normal, std = jax.scipy.stats.norm.logpdf, jnp.exp(log_std)
    entropy = jnp.full_like(value, networks.gaussian_entropy(log_std).sum())
    # The prior is a mixture of Gaussians on the prototypes. One draw estimates the divergence.
    drawn, points = output + std * steps.noise, np.array(architecture.points, np.float32)
    near = normal(drawn[:, None], points, _prior_width(points)).sum(axis=-1)
    log_prior = jax.nn.logsumexp(steps.log_prior + near, axis=-1)
    log_prob = normal(steps.action, output, std).sum(axis=-1)
    return ppo.PolicyOutput(log_prob, value, entropy, -entropy - log_prior)


def _prior_width(points: np.ndarray) -> float:
    gaps = np.linalg.norm(points[:, None] - points, axis=-1)
    nearest = np.where(gaps > 0, gaps, max(gaps.max(), 1)).min(axis=1)
    return float(PRIOR_WIDTH * nearest.mean())


def draw_noise(architecture: Architecture, random: np.random.Generator, *size: int) -> np.ndarray:
    """With none of it, a policy takes its likeliest action."""
    if architecture.points:
        return random.standard_normal((*size, len(architecture.points[0])), np.float32)
    return random.gumbel(size=(*size, architecture.names)).astype(np.float32)


@lru_cache(maxsize=1)  # seeds share one compiled function
def actor(architecture: Architecture) -> Callable[[Any, Sequence[HostEnv], np.ndarray], np.ndarray]:
    """Gives each environment's action, from the parameters and some noise."""

    @jax.jit
    def choose(params: Any, inputs: Array, legal: Array, noise: Array) -> Array:
        output, log_std, _ = forward(architecture, params, inputs)
        if architecture.points:
            return output + jnp.exp(log_std) * noise
        return jnp.where(legal, output + noise, -jnp.inf).argmax(axis=-1)

    def act(params: Any, envs: Sequence[HostEnv], noise: np.ndarray) -> np.ndarray:
        inputs, legal = np.array([e.inputs for e in envs]), np.array([e.legal for e in envs])
        return np.asarray(choose(params, inputs, legal, noise))

    return act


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
