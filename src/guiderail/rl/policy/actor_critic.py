"""The standard policy: a choice among named actions, or a Gaussian over continuous ones."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from guiderail.io.settings import Settings
from guiderail.rl import networks, ppo, weights
from guiderail.rl.evaluation import episode_randoms
from guiderail.rl.interfaces import Actor, State, Step
from guiderail.rl.learner import Sample
from guiderail.rl.policy.features import features, first_word
from guiderail.rl.policy.prototypes import prior_width
from guiderail.rl.settings import MlpSettings, Scales

KEY = "guiderail.gymnasium"
FIRST_LOG_STD = -0.5
MAX_HORIZON = 1000  # steps
# The channels of an image's first layer, and its features. The narrow one scores as well on a grid
# of coded cells, unless a mission has to pick among them.
WIDE_CNN, NARROW_CNN = (16, 128), (8, 64)


class Architecture(Settings):
    """The header of a policy's file."""

    format: Literal[1] = 1
    network: MlpSettings
    scales: Scales
    names: int
    points: tuple[tuple[float, ...], ...] | None  # the prototypes, if actions are continuous
    inputs: int | None = None  # where they are not all plain numbers
    cnn: tuple[int, int] = WIDE_CNN

    @classmethod
    def of(cls, network: MlpSettings, scales: Scales, inputs: int, names: int, points: Any) -> Self:
        cells = all(image.codes for image in scales.images)
        one_mission = scales.texts is None or scales.texts.constant
        return cls(
            network=network,
            scales=scales.in_units(),
            names=names,
            points=None if points is None else points.tolist(),
            inputs=None if scales.flat else inputs,
            cnn=NARROW_CNN if cells and one_mission else WIDE_CNN,
        )


class Net(nn.Module):
    """The actor and the critic share only the features of images and texts."""

    architecture: Architecture
    same_text: bool = False

    @nn.compact
    def __call__(self, inputs: Array) -> tuple[Array, Array, Array]:
        scales, shape = self.architecture.scales, self.architecture.network
        points = self.architecture.points
        inputs = features(scales, self.architecture.cnn, inputs, self.same_text)

        def tower(outputs: int, scale: float) -> Array:
            x = networks.mlp(inputs, shape.width, shape.layers, nn.tanh)
            return networks.dense(outputs, scale)(x)

        size = len(points[0]) if points else self.architecture.names
        log_std = self.param("log_sigma", nn.initializers.constant(FIRST_LOG_STD), (size,))
        return tower(size, 1e-4), log_std, tower(1, 1)[..., 0]


class StandardActorCritic:
    """The `ActorCritic` of an architecture. It has no memory, so its carry is empty."""

    def __init__(self, architecture: Architecture, same_text: bool = False) -> None:
        self._architecture, self._net = architecture, Net(architecture, same_text)
        self._points = np.array(architecture.points, np.float32) if architecture.points else None
        self.init, self.act = jax.jit(self._init), jax.jit(self._act)
        self.value = jax.jit(self._value)

    def _forward(self, params: Any, inputs: Array) -> tuple[Array, Array, Array]:
        """Logits or a mean, the log of a continuous policy's standard deviation, and the value."""
        return self._net.apply(params, inputs)  # type: ignore[return-value]

    def _init(self, key: Array, gamma: float) -> Any:
        """The critic starts at random play's value. From 0, advantages would be its error."""
        architecture, scales = self._architecture, self._architecture.scales
        params: Any = self._net.init(key, jnp.zeros((1, architecture.inputs or len(scales.middle))))
        critic = f"Dense_{2 * architecture.network.layers + 1}"
        horizon = 1 / jnp.maximum(1 - gamma * (1 - scales.ends), 1 / MAX_HORIZON)
        params["params"][critic]["bias"] += horizon * scales.reward / scales.value
        return params

    def for_inputs(self, inputs: np.ndarray) -> "StandardActorCritic":
        """Many tasks have one mission throughout, which then need not be read for each row."""
        words = inputs[..., first_word(self._architecture.scales) :]
        return self._with_same_text if words.size and (words == words[0, 0]).all() else self

    @cached_property
    def _with_same_text(self) -> "StandardActorCritic":
        return StandardActorCritic(self._architecture, same_text=True)

    def blank_carry(self, rows: int) -> State:
        return ()

    def noise(self, random: np.random.Generator, *shape: int) -> np.ndarray:
        if self._points is not None:
            return random.standard_normal((*shape, self._points.shape[1]), np.float32)
        return random.gumbel(size=(*shape, self._architecture.names)).astype(np.float32)

    def _act(
        self, params: Any, carry: State, inputs: Array, legal: Array, noise: Array
    ) -> tuple[State, Array]:
        output, log_std, _ = self._forward(params, inputs)
        if self._points is not None:
            return carry, output + jnp.exp(log_std) * noise
        return carry, jnp.where(legal, output + noise, -jnp.inf).argmax(axis=-1)

    def _value(self, params: Any, carry: State, inputs: Array) -> Array:
        return self._forward(params, inputs)[2]

    def evaluate(self, params: Any, sample: Sample) -> ppo.PolicyOutput:
        output, log_std, value = self._forward(params, sample.inputs)
        if (points := self._points) is None:
            log_prior = output if sample.log_prior is None else sample.log_prior
            found = ppo.categorical(output, value, sample.legal, sample.action, log_prior)
        else:
            normal, std = jax.scipy.stats.norm.logpdf, jnp.exp(log_std)
            entropy = jnp.full_like(value, networks.gaussian_entropy(log_std).sum())
            log_prob = normal(sample.action, output, std).sum(axis=-1)
            # The prior is a mixture of Gaussians on the prototypes. One draw estimates the KL.
            point = output + std * sample.noise
            near = normal(point[:, None], points, prior_width(points)).sum(axis=-1)
            weights = 0 if sample.log_prior is None else sample.log_prior
            kl = -entropy - jax.nn.logsumexp(weights + near, axis=-1)
            found = ppo.PolicyOutput(log_prob, value, entropy, kl)
        return found._replace(kl=jnp.zeros_like(value)) if sample.log_prior is None else found


@lru_cache(maxsize=4)  # runs share what has been compiled
def actor_critic(architecture: Architecture) -> StandardActorCritic:
    return StandardActorCritic(architecture)


class Policy(NamedTuple):
    """What guiderail's PPO trains.

    Attributes:
        architecture: The network's sizes, and the scales of its inputs.
        params: Its weights.
    """

    architecture: Architecture
    params: Any

    def save(self, path: Path) -> None:
        """Write it as safetensors."""
        weights.save_tree(path, self.params, KEY, self.architecture)

    @classmethod
    def load(cls, path: Path) -> Self:
        """What `save` wrote."""
        architecture = weights.read_header(path, KEY, Architecture, "Gymnasium")
        like = jax.eval_shape(actor_critic(architecture).init, jax.random.key(0), 0.0)
        return cls(architecture, weights.load_tree(path, like))

    def actor(self, agents: int, seed: int, *, greedy: bool) -> Actor:
        """For a test on the host. It takes its likeliest action if `greedy`, or else draws one."""
        network, randoms = actor_critic(self.architecture), episode_randoms(seed, agents)

        def act(carry: State, step: Step) -> tuple[State, np.ndarray]:
            noise = np.concatenate([network.noise(random, agents) for random in randoms(step)])
            noise *= not greedy
            carry, action = network.act(self.params, carry, step.inputs, step.legal, noise)
            return carry, np.asarray(action)

        return act
