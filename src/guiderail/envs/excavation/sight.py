"""Terra's observation."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from guiderail.envs.excavation import bits, rules
from guiderail.envs.excavation.bits import Board
from guiderail.envs.excavation.machine import DIRECTIONS
from guiderail.envs.excavation.rules import FOOTPRINTS, WORKSPACES, State


class Observation(NamedTuple):
    """Its maps stay boards until a network needs them, at a twentieth of the size."""

    agent: Int[Array, "6"]  # row, column, base, cabin, 0, load
    local: Int[Array, "6 12"]
    history: Int[Array, "5"]
    plus: Board  # the cells that are 1 in traversability, target and dumpable
    minus: Board  # those that are -1

    @property
    def maps(self) -> Float[Array, "... 3 rows columns"]:
        return bits.unpack(self.plus).astype(jnp.float32) - bits.unpack(self.minus)


def local_maps(state: State) -> Int[Array, "6 12"]:
    """Sums over each workspace, from the arm's on: dug, piled, to dig, zone, dumpable, obstacle."""
    site, ground, machine = state
    unbarred = ~site.barred
    layers = (ground.dug & unbarred, site.dig, site.zone, rules.dumpable(site, ground))
    windows = bits.window(jnp.stack([*layers, site.obstacle | site.barred]), machine.at)
    dug, dig, zone, dumpable, obstacle = bits.count(windows[:, None] & WORKSPACES)
    piled = rules.soil(bits.window(ground.heights & unbarred, machine.at) & WORKSPACES[:, None])
    sums = jnp.stack([-dug, piled, -dig, zone, dumpable, obstacle])
    return sums[:, (machine.arm + jnp.arange(DIRECTIONS)) % DIRECTIONS].astype(jnp.int8)


def observe(state: State) -> Observation:
    site, ground, machine = state
    solid = site.obstacle | site.barred
    body = bits.placed(jnp.asarray(FOOTPRINTS)[machine.base], machine.at, site.dig) & ~solid
    return Observation(
        agent=jnp.stack([*machine.at, machine.base, machine.cabin, jnp.array(0), machine.load]),
        local=local_maps(state),
        history=machine.history,
        plus=jnp.stack(
            [rules.blocked(site, ground) & ~body, site.zone, rules.dumpable(site, ground)]
        ),
        minus=jnp.stack([body, site.dig, jnp.zeros_like(body)]),
    )
