"""A pure environment as a jitted learner takes it: what `CheckedEnv` does, for `jit` and `vmap`."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from guiderail.envs.adapters.actions import Actions
from guiderail.envs.adapters.inputs import Encoder
from guiderail.envs.adapters.pure import Pure, Step


class Moment(NamedTuple):
    state: Any
    observation: Any
    inputs: Float[Array, "agents inputs"]
    legal: Bool[Array, "agents names"]
    active: Bool[Array, " agents"]
    reward: Float[Array, " agents"]
    truncated: Bool[Array, " agents"]
    steps: Int[Array, ""]
    episode_return: Float[Array, ""]


@dataclass(frozen=True, eq=False)
class JittedEnv:
    env: Pure
    encode: Encoder
    actions: Actions
    masks: bool
    limit: int  # steps of an episode

    def init(self, key: Array) -> Moment:
        every = jnp.ones(self.env.agents, bool)
        return self._moment(self.env.init(key), every, jnp.int32(0), jnp.float32(0))

    def step(self, moment: Moment, choices: Array) -> Moment:
        step = self.env.step(moment.state, jax.vmap(self.actions.for_jit)(choices))
        return self._moment(step, moment.active, moment.steps + 1, moment.episode_return)

    def _moment(self, step: Step, acted: Array, steps: Array, earned: Array) -> Moment:
        alive = acted & ~step.terminated.astype(bool)
        truncated = alive & (step.truncated.astype(bool) | (steps >= self.limit))
        active, reward = alive & ~truncated, jnp.where(acted, step.reward, 0).astype(jnp.float32)
        legal = jnp.ones((len(acted), len(self.actions.named)), bool)
        if self.masks and step.mask is not None:
            legal = step.mask.astype(bool)[:, np.array(self.actions.places)] | ~active[:, None]
        inputs = jax.vmap(partial(self.encode, xp=jnp))(step.observation)
        seen = step.state, step.observation, inputs, legal
        return Moment(*seen, active, reward, truncated, steps, earned + reward.mean())
