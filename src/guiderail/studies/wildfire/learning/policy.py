"""The policy that all planes share, and its file."""

from functools import cache, partial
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
from guiderail.rl import weights
from guiderail.rl.networks import conv, dense, fan_in, gaussian_entropy, mlp
from guiderail.studies.wildfire.learning.backend import Choice, Pilot, View
from guiderail.studies.wildfire.settings import BASE_SEEDS, Network, Phase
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
            seen = dense(self.shape.width)(image.reshape(len(x), -1))
            x = jnp.concatenate([x, nn.relu(seen)], axis=1)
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


def forward(network: Network, params: Any, inputs: Array, image: Any) -> tuple[Intent, Array]:
    return Net(network).apply(params, inputs, image)  # type: ignore[return-value]


@partial(jax.jit, static_argnums=0)
def new_params(network: Network, key: Array) -> Any:
    image = jnp.zeros((1, *IMAGE)) if network.camera else None
    return Net(network).init(key, features(network, jnp.zeros((1, VECTOR))), image)


class Policy(NamedTuple):
    network: Network
    params: Any

    @classmethod
    def load(cls, path: Path) -> Self:
        network = weights.read_header(path, KEY, Header, "wildfire").network
        like = jax.eval_shape(partial(new_params, network), jax.random.key(0))
        return cls(network, weights.load_tree(path, like))

    def save(self, path: Path) -> None:
        weights.save_tree(path, self.params, KEY, Header(network=self.network))

    def pilot(self, phase: Phase, seed: int) -> Pilot:
        """Its noise depends on the episode and the step alone, so every arm has the same."""
        key = np.array([seed, BASE_SEEDS[phase]], np.uint32)
        return Partial(_actor(self.network), *jax.device_put((self.params, key)))


@cache
def _actor(network: Network) -> Any:
    """Made once for each network: hashing settings as a static argument would slow every step."""

    @jax.jit
    def act(params: Any, key: Array, view: View) -> Choice:
        may, moment = view.may_drop.ravel(), (view.episode[:, None], view.clock[:, None])
        draws = jnp.arange(2 * view.may_drop.shape[1])
        turn, coin = noise.uniform(key, *moment, draws).reshape(-1, 2).T
        image = jnp.asarray(view.image).reshape(-1, *IMAGE) if network.camera else None
        inputs = features(network, jnp.reshape(view.vector, (-1, VECTOR)))
        intent, _ = forward(network, params, inputs, image)
        steer = intent.mean + jnp.exp(intent.log_sigma) * jax.scipy.special.ndtri(turn)
        drop = may & (coin < jax.nn.sigmoid(intent.logit))
        chosen = steer, drop, intent.log_prob(steer, drop, may)
        return Choice._make(part.reshape(view.may_drop.shape) for part in chosen)

    return act
