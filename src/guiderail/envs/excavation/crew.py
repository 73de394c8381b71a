"""Several machines on one site. Each steps by the rules for one, in its own view of the site."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from guiderail.envs.excavation import bits, rules
from guiderail.envs.excavation.bits import WORD, Board, Cell
from guiderail.envs.excavation.machine import MIDDLE
from guiderail.envs.excavation.rules import Effect, Ground, Machine, Site, State
from guiderail.envs.excavation.site import SIZE


class Crew(NamedTuple):
    """The ground is shared. From `machines` on, the first axis runs over machines."""

    site: Site
    ground: Ground
    machines: Machine
    owned: Board  # where each may dig
    outside: Board  # where it may not go; nowhere, unless the site is too large for Terra's network
    origins: Int[Array, "machines 2"]  # of the part of the site that Terra's network is shown
    active: Bool[Array, "machines"]


def view(crew: Crew, slot: Int[Array, ""]) -> State:
    """Every ditch shows as the machine's own work: Terra's policy fails if it sees any other."""
    site, ground, machines = crew[:3]
    shapes = jnp.asarray(rules.FOOTPRINTS)[machines.base]
    bodies = jax.vmap(bits.placed, (0, 0, None))(shapes, machines.at, site.dig)
    other = crew.active & (jnp.arange(len(crew.active)) != slot)
    outside, foreign = crew.outside[slot], site.dig & ~crew.owned[slot] & ~ground.dug
    own_site = site._replace(
        dig=(site.dig & ~foreign | ground.dug) & ~outside,
        zone=jnp.where(site.zone.any(), (site.zone | foreign) & ~ground.dug | outside, 0),
        dumpable=site.dumpable & ~foreign & ~outside,
        barred=bits.union(jnp.where(other[:, None, None], bodies, 0), 0) | outside,
    )
    return State(own_site, ground, jax.tree.map(lambda leaf: leaf[slot], machines))


def step(crew: Crew, slot: Int[Array, ""], action: Int[Array, ""]) -> tuple[Crew, Effect]:
    """A machine leaves once its own work is done."""
    state, effect = rules.step(view(crew, slot), action)
    machines = jax.tree.map(
        lambda every, moved: every.at[slot].set(moved), crew.machines, state.machine
    )
    active = crew.active.at[slot].set(crew.active[slot] & ~rules.succeeded(state))
    return crew._replace(ground=state.ground, machines=machines, active=active), effect


def completed(crew: Crew) -> Bool[Array, ""]:
    """Judged on the whole site, whatever the regions cover."""
    return ~rules.work_left(crew.site, crew.ground).any() & (crew.machines.load == 0).all()


def cropped(state: State, origin: Cell) -> State:
    """The 64 x 64 cells from `origin` on. What lies past the site's edge is barred."""
    site, ground, machine = state
    size, tiles = site.dig.shape[-1], range(0, SIZE, WORD)
    if size == SIZE:
        return state

    def crop(board: Board) -> Board:
        def word(col: int) -> Array:
            middles = (origin + jnp.array([row, col]) + MIDDLE for row in tiles)
            return jnp.concatenate([bits.window(board, at) for at in middles], axis=-1)

        return jnp.stack([word(col) for col in tiles], axis=-2)

    beyond = ~crop(jnp.asarray(bits.everywhere(size)))
    site = Site._make((*map(crop, site[:-1]), site.axes))
    site = site._replace(zone=site.zone | beyond, barred=site.barred | beyond)
    ground = Ground(crop(ground.dug), crop(ground.heights), ground.worked)
    return State(site, ground, machine._replace(at=machine.at - origin))
