"""Many crews in JAX: what a machine of each sees, and its step.

Most machines finish early, or are not the policy's to drive. So each call picks out a few crews.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from guiderail.envs.excavation import bits, crew, rewards, rules
from guiderail.envs.excavation.crew import Crew
from guiderail.envs.excavation.features import INNER, far_off
from guiderail.envs.excavation.machine import DIRECTIONS
from guiderail.envs.excavation.rules import State
from guiderail.envs.excavation.site import Map, Snapshot
from guiderail.rl.networks import sample
from guiderail.studies.excavation.guidance.guides import Glance
from guiderail.studies.excavation.learning import networks
from guiderail.studies.excavation.learning.policy import Policy
from guiderail.studies.excavation.learning.scripted.planner import Scene, scene_of
from guiderail.studies.excavation.learning.settings import Network

WIDTH = 16  # crews in one call; what a crew does depends neither on its place nor on the others
CHANGING = "ground", "machines", "active"
IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


class Sight(NamedTuple):
    scene: Scene
    glance: Glance


def _sight(state: State) -> Sight:
    site, ground, machine = state
    scene, near, every = scene_of(state), rules.surroundings(state), jnp.arange(DIRECTIONS)
    layers = jnp.stack([near.diggable, near.piles, near.free])
    in_reach = bits.count(layers[:, None] & rules.WORKSPACES)[:, (machine.arm + every) % DIRECTIONS]
    work = rules.work_left(site, ground) & ~site.barred
    off = jnp.stack([bits.count(bits.window(work, machine.at) & INNER), far_off(work, machine.at)])
    close, far = off[:, (machine.base + every) % DIRECTIONS]
    rest = bits.total(work), scene.pose, scene.allowed
    return Sight(scene, Glance._make((*in_reach, close, far, *rest)))


def _views(crews: Crew, slot: Array) -> State:
    return jax.vmap(crew.view, (0, None))(crews, slot)


def _in_calls(which: Sequence[int]) -> np.ndarray:
    """A row for each call. The last is filled with repeats of its own."""
    rows = [which[first : first + WIDTH] for first in range(0, len(which), WIDTH)]
    return np.array([[*row, *[row[0]] * (WIDTH - len(row))] for row in rows], np.int32)


def _picked(crews: Crew, rows: Array) -> Crew:
    some: Crew = jax.tree.map(lambda leaf: leaf.at[rows].get(**IN_BOUNDS), crews)
    return some


def look(crews: Crew, slot: int, which: Sequence[int]) -> Sight:
    """With a row for each of `which`."""
    parts = [_look(crews, slot, rows) for rows in _in_calls(which)]
    sight: Sight = jax.tree.map(lambda *part: np.concatenate(part)[: len(which)], *parts)
    return sight


@jax.jit
def _look(crews: Crew, slot: Array, rows: Array) -> Sight:
    return jax.vmap(_sight)(_views(_picked(crews, rows), slot))


def step(
    crews: Crew, slot: int, which: Sequence[int], given: np.ndarray, policy: Policy | None = None
) -> tuple[Crew, list[tuple[int, float]]]:
    """`given` has a number for every crew: its action, or the noise from which a policy draws it.

    Gives each action that was taken, with Terra's dense reward, which says when a machine is stuck.
    """
    network, params = policy or (None, None)
    taken = []
    for rows in _in_calls(which):
        crews, outcomes = _step(network, params, crews, slot, rows, given)
        taken += np.asarray(outcomes).tolist()
    return crews, [(int(action), reward) for action, reward in taken[: len(which)]]


@partial(jax.jit, static_argnums=0, donate_argnums=2)
def _step(
    network: Network | None, params: Any, crews: Crew, slot: Array, rows: Array, given: Array
) -> tuple[Crew, Array]:
    def one(before: Crew, action: Array) -> tuple[Crew, Array]:
        after, effect = crew.step(before, slot, action)
        state, done = crew.view(before, slot), ~after.active[slot]
        return after, rewards.reward(state, action, effect, done, False)

    def put(whole: Array, part: Array) -> Array:
        return whole.at[rows].set(part, **IN_BOUNDS)

    before, actions = _picked(crews, rows), given[rows]
    if network:
        states = _views(before, slot)
        if network.kind == "terra":
            states = jax.vmap(crew.cropped)(states, before.origins[:, slot])
        obs, allowed = networks.observe_batch(network, states)
        actions = sample(networks.apply(network, params, obs)[0], allowed, actions)
    after, earned = jax.vmap(one)(before, actions)
    changed = {n: jax.tree.map(put, getattr(crews, n), getattr(after, n)) for n in CHANGING}
    return crews._replace(**changed), jnp.stack([actions, earned], axis=1)


completed = jax.jit(jax.vmap(crew.completed))


@jax.jit
def _layers(crews: Crew, at: Array) -> tuple[Array, Array, Array, Array]:
    site, ground, machines, *_, active = jax.tree.map(lambda leaf: leaf[at], crews)
    poses = jnp.column_stack([machines.at, machines.base, machines.cabin, machines.load])
    return rules.terrain(ground), bits.unpack(rules.dumpable(site, ground)), poses, active


def snapshot(crews: Crew, at: int, map: Map) -> Snapshot:
    terrain, dumpable, poses, active = jax.tree.map(np.array, _layers(crews, at))
    return Snapshot(map._replace(terrain=terrain, dumpable=dumpable), poses[active])
