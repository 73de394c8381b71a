"""The policy that all planes share, and its file."""

from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float

from guiderail.envs.wildfire import noise
from guiderail.envs.wildfire.island import BOUNDARY, COAST
from guiderail.envs.wildfire.measures import FIRE, HEADING, IMAGE, POSITION, SEEN, VECTOR
from guiderail.rl import ppo, weights
from guiderail.rl.interfaces import State
from guiderail.rl.learner import Sample
from guiderail.rl.networks import conv, dense, fan_in, gaussian_entropy, mlp
from guiderail.studies.wildfire.learning.backend import Inputs
from guiderail.studies.wildfire.settings import BASE_SEEDS, Network
from guiderail.study import Settings

KEY = "guiderail.wildfire"
FIRST_LOG_SIGMA = -0.5
SIGHT = 150.0
HEAD_SCALE = 0.01  # so that a new policy flies nearly straight


class Header(Settings):
    format: Literal[1] = 1
    network: Network


class Intent(NamedTuple):
    """A Gaussian over steering, and a coin for the drop."""

    mean: Float[Array, "items"]
    log_sigma: Float[Array, ""]
    logit: Float[Array, "items"]

    def log_prob(self, steer: Array, drop: Array, may_drop: Bool[Array, "items"]) -> Array:
        turn = jax.scipy.stats.norm.logpdf(steer, self.mean, jnp.exp(self.log_sigma))
        return turn + may_drop * jax.nn.log_sigmoid(jnp.where(drop, self.logit, -self.logit))

    def entropy(self, may_drop: Bool[Array, "items"]) -> Array:
        coin = jax.nn.softplus(self.logit) - self.logit * jax.nn.sigmoid(self.logit)
        return gaussian_entropy(self.log_sigma) + may_drop * coin


def features(network: Network, vector: Float[Array, "items 8"]) -> Float[Array, "items inputs"]:
    """The derived ones: the fire and the centre as ahead and left, and how far out to sea."""
    if network.inputs == "raw":
        return vector
    position, (cos, sin) = vector[:, POSITION], vector[:, HEADING].T
    to_fire = (vector[:, FIRE] - position) * vector[:, SEEN, None] * (BOUNDARY / SIGHT)
    turned = [
        v for x, y in (to_fire.T, -position.T) for v in (x * cos + y * sin, y * cos - x * sin)
    ]
    offshore = (BOUNDARY * abs(position).max(axis=1) - COAST) / (BOUNDARY - COAST)
    return jnp.concatenate([vector, jnp.stack([*turned, offshore], axis=1)], axis=1)


class Tower(nn.Module):
    shape: Network
    outputs: int
    scale: float

    @nn.compact
    def __call__(self, x: Array, image: Array | None) -> Array:
        if image is not None:
            for channels, side, stride in ((16, 8, 4), (32, 4, 2)):
                layer = conv(channels, side, stride, padding="VALID", kernel_init=fan_in(2))
                image = nn.relu(layer(image))
            from_image = dense(self.shape.width)(image.reshape(len(x), -1))
            x = jnp.concatenate([x, nn.relu(from_image)], axis=1)
        x = mlp(x, self.shape.width, self.shape.layers, nn.relu)
        return dense(self.outputs, self.scale)(x)


class Net(nn.Module):
    """The actor and the critic share nothing."""

    shape: Network

    def setup(self) -> None:
        self.actor, self.critic = Tower(self.shape, 2, HEAD_SCALE), Tower(self.shape, 1, 1.0)
        self.log_sigma = self.param("log_sigma", nn.initializers.constant(FIRST_LOG_SIGMA), ())

    def __call__(self, inputs: Array, image: Array | None) -> tuple[Intent, Array]:
        mean, logit = self.actor(inputs, image).T
        intent = Intent(mean, self.log_sigma, logit + self.shape.drop_offset)
        return intent, self.critic(inputs, image)[:, 0]


class WildfireActorCritic:
    """The `ActorCritic` of a network. It has no memory. `legal` says whether a plane may drop."""

    def __init__(self, network: Network) -> None:
        self._network, self._net = network, Net(network)
        self.init, self.act = jax.jit(self._init), jax.jit(self._act)
        self.value = jax.jit(self._value)

    def _forward(self, params: Any, inputs: Inputs) -> tuple[Intent, Array]:
        image = inputs.image if self._network.camera else None
        return self._net.apply(params, features(self._network, inputs.vector), image)  # type: ignore[return-value]

    def _init(self, key: Array, gamma: float) -> Any:
        image = jnp.zeros((1, *IMAGE)) if self._network.camera else None
        return self._net.init(key, features(self._network, jnp.zeros((1, VECTOR))), image)

    def for_inputs(self, inputs: Array) -> Self:
        return self

    def blank_carry(self, rows: int) -> State:
        return ()

    def noise(self, random: np.random.Generator, *shape: int) -> np.ndarray:
        parts = random.standard_normal(shape), random.logistic(size=shape)
        return np.stack(parts, axis=-1, dtype=np.float32)

    def _act(
        self, params: Any, carry: State, inputs: Inputs, legal: Array, noise: Array
    ) -> tuple[State, Array]:
        intent, _ = self._forward(params, inputs)
        steer = intent.mean + jnp.exp(intent.log_sigma) * noise[:, 0]
        return carry, jnp.stack([steer, legal & (noise[:, 1] < intent.logit)], axis=1)

    def _value(self, params: Any, carry: State, inputs: Inputs) -> Array:
        return self._forward(params, inputs)[1]

    def evaluate(self, params: Any, sample: Sample) -> ppo.PolicyOutput:
        intent, value = self._forward(params, sample.inputs)
        steer, drop = sample.action.T
        return ppo.PolicyOutput(
            log_prob=intent.log_prob(steer, drop > 0, sample.legal),
            value=value,
            entropy=intent.entropy(sample.legal),
            kl=jnp.zeros_like(value),
            imitation=sample.imitation * (intent.mean - steer) ** 2,
        )

    def in_test(self, params: Any, key: Array, inputs: Inputs, may_drop: Array) -> Array:
        """The noise depends on the episode and the step alone, so every arm has the same."""
        draws = jnp.arange(2 * may_drop.shape[1]).reshape(-1, 2)
        uniform = noise.uniform(key, inputs.episode[..., None], inputs.clock[..., None], draws)
        inputs, may_drop, uniform = jax.tree.map(
            lambda x: x.reshape(-1, *x.shape[2:]), (inputs, may_drop, uniform)
        )
        turn, coin = jax.scipy.special.ndtri(uniform[:, 0]), jax.scipy.special.logit(uniform[:, 1])
        return self._act(params, (), inputs, may_drop, jnp.stack([turn, coin], axis=1))[1]


actor_critic = cache(WildfireActorCritic)  # runs share what has been compiled


class Policy(NamedTuple):
    network: Network
    params: Any

    @classmethod
    def load(cls, path: Path) -> Self:
        network = weights.read_header(path, KEY, Header, "wildfire").network
        like = jax.eval_shape(actor_critic(network).init, jax.random.key(0), 0.0)
        return cls(network, weights.load_tree(path, like))

    def save(self, path: Path) -> None:
        weights.save_tree(path, self.params, KEY, Header(network=self.network))

    def pilot(self, seed: int) -> Partial:
        key = np.array([seed, BASE_SEEDS["test"]], np.uint32)
        return Partial(actor_critic(self.network).in_test, *jax.device_put((self.params, key)))
