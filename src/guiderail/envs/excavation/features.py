"""What the small network sees: the same few numbers for each of the twelve directions.

They are counts of cells in fixed shapes, like Terra's local maps. None comes from the planner.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from guiderail.envs.excavation import bits, rules
from guiderail.envs.excavation import machine as shapes
from guiderail.envs.excavation.bits import HALF, Board, Cell
from guiderail.envs.excavation.machine import BACKWARD, BUCKET, DIRECTIONS
from guiderail.envs.excavation.rules import WORKSPACES, Machine, Near, State

BLOCK = 8  # cells a side, for what is far off
EVERY = np.arange(DIRECTIONS)
# The ring after one move in each direction, and after two, as `bits.wide_window` lies.
RINGS = bits.pack(
    np.array(
        [
            np.roll(np.pad(shapes.RING, HALF), move, (0, 1))
            for move in (*shapes.MOVES, *2 * shapes.MOVES)
        ]
    )
)
INNER = bits.pack_shapes(shapes.SECTORS & shapes.WITHIN_RING)
HEADINGS = (shapes.MOVES / np.hypot(*shapes.MOVES.T)[:, None]).astype(np.float32)
# For each direction: standing, and one move along it forwards, and backwards.
STRIDES, FACING = np.array([0, 1, 1]), (EVERY + np.array([[0], [0], [6]])) % DIRECTIONS
BODIES = bits.pack_shapes(
    np.array(
        [
            [
                np.roll(shapes.FOOTPRINTS[base], stride * move, (0, 1))
                for base, move in zip(bases, shapes.MOVES, strict=True)
            ]
            for stride, bases in zip(STRIDES, FACING, strict=True)
        ]
    )
)


class Features(NamedTuple):
    around: Float[Array, "12 each"]
    overall: Float[Array, "few"]
    usable: Bool[Array, "2 12"]  # the bucket would work there; the machine could drive that way
    base: Int[Array, ""]
    arm: Int[Array, ""]


def _amount(cells: Array) -> Array:
    """From 0 to 1, with one cell well apart from none."""
    return jnp.where(cells > 0, 0.4 + 0.6 * cells / (cells + 20), 0)


def far_off(board: Board, at: Cell) -> Float[Array, "12"]:
    """In each direction, 1 for cells close by and less for cells far off."""
    rows = jnp.pad(board, ((0, 0), (0, -board.shape[1] % BLOCK)))
    bands = bits.union(rows.reshape(len(board), -1, BLOCK), -1)
    held = ((bands[:, None] >> np.arange(0, 32, BLOCK, dtype=np.uint32)[:, None]) & 255) != 0
    held = held.reshape(-1, bands.shape[1])  # by column, then row
    cols, rows = (np.indices(held.shape).reshape(2, -1) * BLOCK + (BLOCK - 1) / 2) - at[::-1, None]
    distance = jnp.sqrt(rows**2 + cols**2)
    # XLA keeps the result of a division. Anything cheaper it works out again for each direction.
    nearness, down, across = 20 * held.ravel() / (20 + distance), rows / distance, cols / distance
    cosine = HEADINGS[:, :1] * down + HEADINGS[:, 1:] * across
    return jnp.where(cosine > 0.93, nearness, 0).max(axis=1)


def _can_face(standing: Bool[Array, "12"], base: Array) -> Bool[Array, "2 12"]:
    """By turning on the spot the short way round: to go forwards that way, and backwards."""
    turns = (EVERY - base + 6) % DIRECTIONS - 6
    left, right = (
        jnp.where(~standing & (way * turns > 0), way * turns, 7).min() for way in (1, -1)
    )
    can = (turns < left) & (-turns < right)
    return jnp.stack([can, jnp.roll(can, 6)])


def _course(machine: Machine) -> Float[Array, "12"]:
    """1 along the way that it last drove, as far as it remembers, and -1 against it."""
    turned = jnp.cumsum(jnp.asarray(rules.BASE_TURN)[machine.history])
    travel = jnp.asarray(rules.TRAVEL)[machine.history]
    last = (travel != 0).argmax()
    return travel[last] * jnp.cos((EVERY - machine.base + turned[last]) * jnp.pi / 6)


def features(state: State, near: Near) -> Features:
    site, ground, machine = state
    work = rules.work_left(site, ground) & ~site.barred
    wide = bits.wide_window(work, machine.at)
    left, right = wide[:, HALF:-HALF]
    work_near = left >> HALF | right << HALF
    layers = (
        near.diggable,
        near.piles,
        near.free,
        near.piles & work_near,
        near.free & near.zone,
        near.blocked,
    )
    in_reach = bits.count(jnp.stack(layers)[:, None] & WORKSPACES)
    close = bits.count(jnp.stack([work_near, near.piles, near.blocked])[:, None] & INNER)
    after_moves = bits.total(wide & RINGS).reshape(2, DIRECTIONS)
    ahead = machine.at + STRIDES[:, None, None] * shapes.MOVES
    fits = ~(BODIES & near.blocked).any(axis=-1) & rules.on_map(ahead, FACING, site.dig.shape[-1])
    drives = fits[1:] & _can_face(fits[0], machine.base)
    from_arm, from_axis = (EVERY - machine.arm + 6) % 12 - 6, (EVERY - machine.base + 3) % 6 - 3
    last = machine.history[0]
    loaded = machine.load > 0
    rows = (
        *_amount(jnp.concatenate([in_reach, close, after_moves])),
        fits[0],
        fits[1] | fits[2],
        drives.any(axis=0),
        far_off(work, machine.at),
        far_off(ground.dug | site.obstacle, machine.at),
        _course(machine),
        abs(from_arm) / 6,
        from_arm == 0,
        abs(from_axis) / 3,
        from_axis == 0,
        jnp.sign(from_arm) * jnp.asarray(rules.CABIN_TURN)[last],
        jnp.sign(from_axis) * jnp.asarray(rules.BASE_TURN)[last],
    )
    overall = (
        *_amount(jnp.stack([machine.load, bits.total(work) // 4])),
        last == BUCKET,
        last <= BACKWARD,
        (machine.history == BUCKET).mean(),
        (machine.history <= BACKWARD).mean(),
    )
    bucket = jnp.where(loaded, in_reach[2], in_reach[0] + in_reach[1]) > 0
    usable = jnp.stack([bucket, drives.any(axis=0) & ~loaded])
    around = jnp.stack(rows, axis=-1, dtype=jnp.float32)
    return Features(
        around, jnp.stack(overall, dtype=jnp.float32), usable, machine.base, machine.arm
    )
