"""The two networks, and what each is shown. Both take a batch, and give logits and values."""

from collections.abc import Callable
from functools import cache
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from guiderail.envs.excavation import rules
from guiderail.envs.excavation.features import Features, features
from guiderail.envs.excavation.machine import (
    ACTIONS,
    ANTICLOCKWISE,
    BACKWARD,
    BUCKET,
    CABIN_ANTICLOCKWISE,
    CABIN_CLOCKWISE,
    CLOCKWISE,
    DIRECTIONS,
    FORWARD,
)
from guiderail.envs.excavation.rules import State
from guiderail.envs.excavation.sight import Observation, observe
from guiderail.envs.excavation.site import SIZE, Map
from guiderail.rl.networks import conv
from guiderail.studies.excavation.learning.settings import Network

Outputs = tuple[Float[Array, "batch 7"], Float[Array, "batch"]]
LECUN = nn.initializers.lecun_normal()
FAINT = nn.initializers.variance_scaling(0.01**2, "fan_in", "truncated_normal")
CONVOLUTIONS = ((16, 8, 4), (32, 4, 2), (32, 3, 1))  # channels, side, stride
LOCAL_SCALES = np.array([16, 16, 16, 16, 1, 1])[:, None]


def _first_actions() -> np.ndarray:
    """Which actions start on the way to using the bucket, or to driving, so many turns away."""
    turns, towards = np.arange(DIRECTIONS), np.zeros((2, DIRECTIONS, ACTIONS), np.float32)
    towards[0, :, BUCKET] = turns == 0
    towards[0, :, CABIN_ANTICLOCKWISE] = (turns > 0) & (turns <= 6)
    towards[0, :, CABIN_CLOCKWISE] = turns >= 6
    towards[1, :, FORWARD], towards[1, :, BACKWARD] = turns == 0, turns == 6
    towards[1, :, ANTICLOCKWISE] = np.isin(turns % 6, (1, 2, 3))
    towards[1, :, CLOCKWISE] = np.isin(turns % 6, (3, 4, 5))
    return towards.reshape(-1, ACTIONS)


FIRST_ACTIONS = _first_actions()
VALUE_WIDTH = 64
IDLE = 1e-4  # the weight of an action that leads nowhere, beside 1 for all the others


class Small(nn.Module):
    """It scores each direction with the same weights, for the bucket and for driving.

    An action is as likely as the directions that it leads to, so a turn, once begun, goes on.
    """

    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, obs: Features) -> Outputs:
        x, whole = obs.around.swapaxes(0, 1), obs.overall
        for width in self.widths:
            beside = jnp.roll(x, 1, axis=0) + jnp.roll(x, -1, axis=0)
            rows = jnp.concatenate([x, beside / 2], axis=-1).reshape(-1, 2 * x.shape[-1])
            each = nn.Dense(width, use_bias=False)(rows).reshape(DIRECTIONS, -1, width)
            context = jnp.concatenate([x.mean(axis=0), whole], axis=-1)
            x = nn.relu(each + nn.Dense(width)(context))
        scores = nn.Dense(2, kernel_init=FAINT)(x.reshape(-1, x.shape[-1]))
        scores = jnp.moveaxis(scores.reshape(DIRECTIONS, -1, 2), 0, -1)
        weights = jax.nn.softmax(scores, axis=(1, 2), where=obs.usable)
        facing = jnp.stack([obs.arm, obs.base], axis=-1)[..., None]
        turns = (np.arange(DIRECTIONS) - facing) % DIRECTIONS
        leads = jnp.asarray(FIRST_ACTIONS)[turns + np.array([[0], [DIRECTIONS]])]
        logits = jnp.log((weights[..., None] * leads).sum(axis=(1, 2)) + IDLE)
        overall = jnp.concatenate([x.mean(axis=0), obs.around.max(axis=1), whole], axis=-1)
        hidden = nn.relu(nn.Dense(VALUE_WIDTH)(overall))
        return logits, nn.Dense(1, kernel_init=FAINT)(hidden)[:, 0]


class Part(nn.Module):
    """Any convolutions, and then dense layers with no ReLU after the last."""

    widths: tuple[int, ...]
    convolutions: tuple[tuple[int, int, int], ...] = ()
    last_init: Callable[..., Any] = LECUN

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for at, (channels, side, stride) in enumerate(self.convolutions):
            x = nn.relu(conv(channels, side, stride, name=f"conv{at}")(x))
        x = x.reshape(len(x), -1)
        for at, width in enumerate(self.widths[:-1]):
            x = nn.relu(nn.Dense(width, name=f"dense{at}")(x))
        last = f"dense{len(self.widths) - 1}"
        return nn.Dense(self.widths[-1], kernel_init=self.last_init, name=last)(x)


class Terra(nn.Module):
    @nn.compact
    def __call__(self, obs: Observation) -> Outputs:
        poses = self.param("pose_embed", nn.linear.default_embed_init, (SIZE, 8))
        actions = self.param("history_embed", nn.linear.default_embed_init, (ACTIONS, 8))
        parts = (
            Part((16, 32), name="pose")(poses[obs.agent[:, :5]]),
            Part((16, 32), name="load")(obs.agent[:, 5:] / 50 - 1),
            Part((128, 32), CONVOLUTIONS, name="maps")(jnp.moveaxis(obs.maps, 1, -1)),
            Part((256, 32), name="local")((obs.local / LOCAL_SCALES).swapaxes(1, 2)),
            Part((16, 32), name="history")(actions[obs.history]),
        )
        x = nn.relu(jnp.concatenate(parts, axis=-1))
        logits = Part((128, 32, ACTIONS), last_init=FAINT, name="policy")(x)
        return logits, Part((128, 32, 1), last_init=FAINT, name="value")(x)[:, 0]


def apply(network: Network, params: Any, inputs: Any) -> Outputs:
    outputs: Outputs = _module(network).apply({"params": params}, inputs)  # type: ignore[assignment]
    return outputs


def _module(network: Network) -> nn.Module:
    return Terra() if network.kind == "terra" else Small(network.widths)


def observe_batch(network: Network, states: State) -> tuple[Any, Array]:
    """For a batch: the network's inputs, and the actions that it may take. Terra's may take any."""
    if network.kind == "terra":
        return jax.vmap(observe)(states), jnp.ones((len(states.machine.load), ACTIONS), bool)
    near = jax.vmap(rules.surroundings)(states)
    return jax.vmap(features)(states, near), jax.vmap(rules.allowed)(states, near)


@cache
def initialiser(network: Network) -> Callable[[Array], Any]:
    """From a key to fresh parameters."""
    blank = np.zeros((SIZE, SIZE), np.int8)
    site, ground = rules.site_and_ground(Map(blank, blank > 0, blank > 0, blank, np.zeros((0, 3))))
    states = rules.stacked([State(site, ground, rules.machines_at(np.zeros(3)))])

    def fresh(key: Array) -> Any:
        return _module(network).lazy_init(
            key, jax.eval_shape(lambda s: observe_batch(network, s)[0], states)
        )["params"]

    return jax.jit(fresh)
