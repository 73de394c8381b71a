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
from guiderail.rl.policy.memory import Memory
from guiderail.rl.policy.prototypes import prior_width
from guiderail.rl.rollout import on_host
from guiderail.rl.settings import NetworkSettings, Scales

KEY = "guiderail.gymnasium"
FIRST_LOG_STD = -0.5
# Of the last layers. A new policy is uniform, and a new critic is flat: its noise would otherwise
# drown the first rewards.
FIRST_SCALE = 1e-4
MAX_HORIZON = 1000  # steps
# The channels of an image's first layer, and its features. The narrow one scores as well on a grid
# of coded cells, unless a mission has to pick among them.
WIDE_CNN, NARROW_CNN = (16, 128), (8, 64)


class Architecture(Settings):
    """The header of a policy's file."""

    format: Literal[1] = 1
    network: NetworkSettings
    scales: Scales
    names: int
    points: tuple[tuple[float, ...], ...] | None  # the prototypes, if actions are continuous
    inputs: int | None = None  # where they are not all plain numbers
    cnn: tuple[int, int] = WIDE_CNN

    @classmethod
    def of(
        cls, network: NetworkSettings, scales: Scales, inputs: int, names: int, points: Any
    ) -> Self:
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


class Outputs(NamedTuple):
    policy: Array  # logits, or the mean of a continuous action
    log_std: Array  # of a continuous action
    value: Array
    memory: State


class Net(nn.Module):
    """The actor and the critic share only the features of images and texts, and any memory."""

    architecture: Architecture
    same_text: bool = False

    @nn.compact
    def __call__(self, inputs: Array, memory: State, follows: Array | None = None) -> Outputs:
        scales, shape = self.architecture.scales, self.architecture.network
        points = self.architecture.points
        inputs = features(scales, self.architecture.cnn, inputs, self.same_text)
        if shape.memory:
            memory = Memory()(inputs, memory, follows)
            inputs = jnp.concatenate([inputs, memory], axis=-1)

        def tower(outputs: int, scale: float) -> Array:
            x = networks.mlp(inputs, shape.width, shape.layers, nn.tanh)
            return networks.dense(outputs, scale)(x)

        size = len(points[0]) if points else self.architecture.names
        log_std = self.param("log_sigma", nn.initializers.constant(FIRST_LOG_STD), (size,))
        return Outputs(tower(size, FIRST_SCALE), log_std, tower(1, FIRST_SCALE)[..., 0], memory)


class StandardActorCritic:
    """The `ActorCritic` of an architecture."""

    def __init__(self, architecture: Architecture, same_text: bool = False) -> None:
        self._architecture, self._net = architecture, Net(architecture, same_text)
        self._points = np.array(architecture.points, np.float32) if architecture.points else None
        self.init, self.act = jax.jit(self._init), jax.jit(self._act)
        self.value = jax.jit(self._value)

    def _forward(self, params: Any, *given: Any) -> Outputs:
        return self._net.apply(params, *given)  # type: ignore[return-value]

    def _init(self, key: Array, gamma: float) -> Any:
        """The critic starts at random play's value, or at 0 if that is higher.

        From too low, the policy would be drawn to what it has seen already. From too high, it is
        drawn to what it has not.
        """
        architecture, scales = self._architecture, self._architecture.scales
        inputs = jnp.zeros((1, architecture.inputs or len(scales.middle)))
        params: Any = self._net.init(key, inputs, self.blank_carry(1))
        critic = f"Dense_{2 * architecture.network.layers + 1}"
        horizon = 1 / jnp.maximum(1 - gamma * (1 - scales.ends), 1 / MAX_HORIZON)
        params["params"][critic]["bias"] += horizon * max(0, scales.reward) / scales.value
        return params

    def for_inputs(self, inputs: np.ndarray) -> "StandardActorCritic":
        """Many tasks have one mission throughout, which then need not be read for each row."""
        words = inputs[..., first_word(self._architecture.scales) :]
        return self._with_same_text if words.size and (words == words[0, 0]).all() else self

    @cached_property
    def _with_same_text(self) -> "StandardActorCritic":
        return StandardActorCritic(self._architecture, same_text=True)

    def blank_carry(self, rows: int) -> State:
        shape = self._architecture.network
        return np.zeros((rows, shape.width), np.float32) if shape.memory else ()

    def noise(self, random: np.random.Generator, *shape: int) -> np.ndarray:
        if self._points is not None:
            return random.standard_normal((*shape, self._points.shape[1]), np.float32)
        return random.gumbel(size=(*shape, self._architecture.names)).astype(np.float32)

    def _act(
        self, params: Any, carry: State, inputs: Array, legal: Array, noise: Array
    ) -> tuple[State, Array]:
        output, log_std, _, carry = self._forward(params, inputs, carry)
        if self._points is not None:
            return carry, output + jnp.exp(log_std) * noise
        return carry, jnp.where(legal, output + noise, -jnp.inf).argmax(axis=-1)

    def _value(self, params: Any, carry: State, inputs: Array) -> Array:
        return self._forward(params, inputs, carry).value

    def evaluate(self, params: Any, sample: Sample) -> ppo.PolicyOutput:
        given = sample.inputs, sample.memory, sample.follows
        output, log_std, value, _ = self._forward(params, *given)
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
            carry = carry if len(carry) else network.blank_carry(len(noise))
            carry, action = network.act(self.params, carry, step.inputs, step.legal, noise)
            return on_host(carry), np.asarray(action)

        return act
