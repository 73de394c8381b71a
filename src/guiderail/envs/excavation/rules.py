"""One excavator on a site: a small immutable state, and a pure step."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

from guiderail.envs.excavation import bits
from guiderail.envs.excavation import machine as shapes
from guiderail.envs.excavation.bits import Board, Cell, Window
from guiderail.envs.excavation.machine import BUCKET, CLEARANCE, DIRECTIONS, REMEMBERED, WAIT
from guiderail.envs.excavation.site import MAX_AXES, Map

Tree = TypeVar("Tree")

FOOTPRINTS = bits.pack_shapes(shapes.FOOTPRINTS)
WORKSPACES = bits.pack_shapes(shapes.WORKSPACES)


class Site(NamedTuple):
    """What no step changes."""

    dig: Board
    zone: Board  # where soil should end up
    obstacle: Board
    dumpable: Board  # before any ditch
    barred: Board  # not this machine's to drive on, dig, lift from or dump on
    axes: Float[Array, "3 3"]  # of trenches; an unused row is zeros


class Ground(NamedTuple):
    dug: Board
    heights: UInt32[Array, "planes words rows"]  # of piles: plane p holds bit p
    worked: Bool[Array, ""]  # ditches that were there at the start keep soil away only from then on

    @property
    def piled(self) -> Board:
        return bits.union(self.heights, -3)


class Machine(NamedTuple):
    at: Cell
    base: Int[Array, ""]
    cabin: Int[Array, ""]
    load: Int[Array, ""]
    history: Int[Array, "5"]  # of actions, newest first

    @property
    def arm(self) -> Int[Array, ""]:
        return (self.base + self.cabin) % DIRECTIONS


class State(NamedTuple):
    site: Site
    ground: Ground
    machine: Machine


class Effect(NamedTuple):
    """What a step did, in cells or units of soil."""

    failed: Bool[Array, ""]
    dug: Int[Array, ""]
    lifted_off_zone: Int[Array, ""]
    put_on_zone: Int[Array, ""]


class Near(NamedTuple):
    """What decides whether an action works."""

    blocked: Window
    diggable: Window
    piles: Window
    free: Window  # for soil
    zone: Window


def site_and_ground(map: Map) -> tuple[Site, Ground]:
    """On the host. Planes are enough for all the site's soil to lie on one cell."""
    axes = np.zeros((MAX_AXES, 3), np.float32)
    axes[: len(map.axes)] = map.axes.astype(np.float16)
    layers = (map.target < 0, map.target > 0, map.obstacle, map.dumpable, map.obstacle & False)
    dig, zone, obstacle, dumpable, barred = bits.pack(np.array(layers))
    planes = np.arange(map.target.size.bit_length())[:, None, None]
    heights = bits.pack((map.terrain.clip(0).astype(int) >> planes) % 2 == 1)
    ground = (bits.pack(map.terrain < 0), heights, np.False_)
    return Site._make((dig, zone, obstacle, dumpable, barred, axes)), Ground._make(ground)


def machines_at(poses: np.ndarray) -> Machine:
    """On the host, from (..., 3) of row, column and base."""
    poses, zero = poses.astype(np.int32), np.zeros(poses.shape[:-1], np.int32)
    history = np.zeros((*zero.shape, REMEMBERED), np.int32)
    return Machine._make((poses[..., :2], poses[..., 2], zero, zero, history))


def dumpable(site: Site, ground: Ground) -> Board:
    return site.dumpable & ~jnp.where(ground.worked, bits.widened(ground.dug, CLEARANCE), 0)


def terrain(ground: Ground) -> Int[Array, "rows columns"]:
    weights = 2 ** np.arange(len(ground.heights))[:, None, None]
    return (bits.unpack(ground.heights) * weights).sum(axis=0) - bits.unpack(ground.dug)


def blocked(site: Site, ground: Ground) -> Board:
    return site.obstacle | site.barred | ground.dug | ground.piled


def surroundings(state: State) -> Near:
    """The workspace never meets the machine's own footprint, so that needs no layer."""
    site, ground, machine = state
    closed, piled = blocked(site, ground), ground.piled
    diggable = site.dig & ~(ground.dug | piled | site.barred)
    layers = (closed, diggable, piled & ~site.barred, dumpable(site, ground) & ~closed, site.zone)
    return Near._make(bits.window(jnp.stack(layers), machine.at))


def on_map(at: Int[Array, "... 2"], base: Int[Array, "..."], size: int) -> Bool[Array, "..."]:
    low, high = (jnp.asarray(f(shapes.CORNERS, axis=1))[base] for f in (np.min, np.max))
    return ((at + low >= 0) & (at + high < size)).all(axis=-1)


def _moved_footprints() -> np.ndarray:
    """For each base, the footprint after each of the actions 0 to 3."""
    return np.array(
        [
            [
                *(np.roll(shapes.FOOTPRINTS[base], way * move, axis=(0, 1)) for way in (1, -1)),
                *(shapes.FOOTPRINTS[(base + turn) % DIRECTIONS] for turn in (-1, 1)),
            ]
            for base, move in enumerate(shapes.MOVES)
        ]
    )


MOVED_FOOTPRINTS = bits.pack_shapes(_moved_footprints())
TRAVEL, BASE_TURN, CABIN_TURN = np.array(
    [[1, -1, 0, 0, 0, 0, 0, 0], [0, 0, -1, 1, 0, 0, 0, 0], [0, 0, 0, 0, -1, 1, 0, 0]]
)  # by action; a wait is -1, and so the last


def _pose_after(machine: Machine, action: Array) -> tuple[Array, Array]:
    travel, turn = jnp.asarray(TRAVEL)[action], jnp.asarray(BASE_TURN)[action]
    at = machine.at + travel[..., None] * jnp.asarray(shapes.MOVES)[machine.base]
    return at, (machine.base + turn) % DIRECTIONS


def allowed(state: State, near: Near) -> Bool[Array, "7"]:
    """The actions that would not fail."""
    machine, size = state.machine, state.site.dig.shape[-1]
    clear = ~(jnp.asarray(MOVED_FOOTPRINTS)[machine.base] & near.blocked).any(axis=-1)
    drives = clear & on_map(*_pose_after(machine, jnp.arange(4)), size) & (machine.load == 0)
    useful = jnp.where(machine.load > 0, near.free, near.piles | near.diggable)
    bucket = (useful & jnp.asarray(WORKSPACES)[machine.arm]).any()
    return jnp.concatenate([drives, jnp.ones(2, bool), bucket[None]])


def step(state: State, action: Int[Array, ""]) -> tuple[State, Effect]:
    site, _, machine = state
    near = surroundings(state)
    failed = (action != WAIT) & ~allowed(state, near)[action]
    done = jnp.where(failed, WAIT, action)
    ground, load, effect = _use_bucket(state, near, done == BUCKET)
    at, base = _pose_after(machine, done)
    cabin = (machine.cabin + jnp.asarray(CABIN_TURN)[done]) % DIRECTIONS
    history = jnp.concatenate([jnp.maximum(action, 0)[None], machine.history[:-1]])
    moved = Machine(at, base, cabin, load, history)
    return State(site, ground, moved), effect._replace(failed=failed)


def soil(heights: UInt32[Array, "... planes 32"]) -> Int[Array, "..."]:
    return (bits.count(heights) << jnp.arange(heights.shape[-2])).sum(axis=-1)


def _use_bucket(state: State, near: Near, used: Array) -> tuple[Ground, Array, Effect]:
    """Lifts, digs and dumps all at once, with two of the three on no cells."""
    _, ground, machine = state
    reach = jnp.where(used, jnp.asarray(WORKSPACES)[machine.arm], 0)
    loaded = machine.load > 0
    lifted = jnp.where(loaded, 0, reach & near.piles)
    dug = jnp.where(loaded | lifted.any(), 0, reach & near.diggable)
    covered = jnp.where(loaded, reach & near.free, 0)
    onto_zone = (covered & near.zone).any()
    covered = jnp.where(onto_zone, covered & near.zone, covered)
    each, spare = jnp.divmod(machine.load, jnp.maximum(bits.count(covered), 1))
    higher = bits.first_cells(covered, spare)
    changes = jnp.stack([lifted, dug, covered & ~higher, higher])
    cleared, ditch, low, high = bits.placed(changes, machine.at, ground.dug)
    planes = jnp.arange(len(ground.heights))[:, None, None]
    added = jnp.where((each >> planes) & 1, low, 0) | jnp.where(((each + 1) >> planes) & 1, high, 0)
    after = Ground(
        ground.dug | ditch, ground.heights & ~cleared | added, ground.worked | (used & ~loaded)
    )
    taken = bits.window(ground.heights, machine.at) & lifted
    units, off_zone = soil(taken), soil(taken & near.zone)
    load = jnp.where(used, units + bits.count(dug), machine.load)
    return after, load, Effect(used, bits.count(dug), off_zone, onto_zone * machine.load)


def work_left(site: Site, ground: Ground) -> Board:
    """Cells to dig, and piles to clear. On a site with no dump zone, piles may lie anywhere."""
    return site.dig & ~ground.dug | jnp.where(site.zone.any(), ground.piled & ~site.zone, 0)


def succeeded(state: State) -> Bool[Array, ""]:
    return ~work_left(state.site, state.ground).any() & (state.machine.load == 0)


def stacked(trees: Sequence[Tree]) -> Tree:
    """On the host, along a new first axis."""
    together: Tree = jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
    return together
