"""A batch of crews in JAX: what a machine of each sees, and its step."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from guiderail.envs.excavation import bits, crew, rewards, rules
from guiderail.envs.excavation.crew import Crew
from guiderail.envs.excavation.features import far_off
from guiderail.envs.excavation.machine import DIRECTIONS
from guiderail.envs.excavation.rules import State
from guiderail.envs.excavation.site import Map, Snapshot
from guiderail.rl.networks import sample
from guiderail.studies.excavation.guidance.moment import Glance
from guiderail.studies.excavation.learning import networks
from guiderail.studies.excavation.learning.scripted.planner import Scene
from guiderail.studies.excavation.learning.scripted.scenes import scene_of
from guiderail.studies.excavation.learning.settings import Network


class Sight(NamedTuple):
    scene: Scene
    glance: Glance


def _sight(state: State) -> Sight:
    site, ground, machine = state
    scene, near, every = scene_of(state), rules.surroundings(state), jnp.arange(DIRECTIONS)
    layers = jnp.stack([near.diggable, near.piles, near.free])
    in_reach = bits.count(layers[:, None] & rules.WORKSPACES)[:, (machine.arm + every) % DIRECTIONS]
    work = rules.work_left(site, ground) & ~site.barred
    far = far_off(work, machine.at)[(machine.base + every) % DIRECTIONS]
    return Sight(scene, Glance._make((*in_reach, far, bits.total(work), scene.pose, scene.allowed)))


def _views(crews: Crew, slot: Array) -> State:
    return jax.vmap(crew.view, (0, None))(crews, slot)


@jax.jit
def look(crews: Crew, slot: Array) -> Sight:
    return jax.vmap(_sight)(_views(crews, slot))


@partial(jax.jit, static_argnums=0)
def drive(network: Network, params: Any, crews: Crew, slot: Array, noise: Array) -> Array:
    """The policy's actions."""
    states = _views(crews, slot)
    if network.kind == "terra":
        states = jax.vmap(crew.cropped)(states, crews.origins[:, slot])
    seen, allowed = networks.sense(network, states)
    return sample(networks.apply(network, params, seen)[0], allowed, noise)


@partial(jax.jit, donate_argnums=0)
def step(crews: Crew, slot: Array, actions: Array) -> tuple[Crew, Array]:
    """With Terra's dense reward, which says when a machine is stuck."""

    def one(before: Crew, action: Array) -> tuple[Crew, Array]:
        after, effect = crew.step(before, slot, action)
        return after, rewards.reward(
            crew.view(before, slot), action, effect, ~after.active[slot], False
        )

    return jax.vmap(one)(crews, actions)


completed = jax.jit(jax.vmap(crew.completed))


@jax.jit
def _layers(crews: Crew, at: Array) -> tuple[Array, Array, Array, Array]:
    site, ground, machines, *_, active = jax.tree.map(lambda leaf: leaf[at], crews)
    poses = jnp.column_stack([machines.at, machines.base, machines.cabin, machines.load])
    return rules.terrain(ground), bits.unpack(rules.dumpable(site, ground)), poses, active


def snapshot(crews: Crew, at: int, map: Map) -> Snapshot:
    terrain, dumpable, poses, active = jax.device_get(_layers(crews, at))
    return Snapshot(map._replace(terrain=np.asarray(terrain), dumpable=dumpable), poses[active])
