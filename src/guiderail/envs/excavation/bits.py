"""A layer of the site with one bit a cell, and the 32 x 32 window of it around a machine.

A step then takes a few hundred operations on words, where arrays of cells would take many thousand.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, UInt32

from guiderail.envs.excavation.machine import MIDDLE

WORD, HALF = 32, 16

Board = UInt32[Array, "... words rows"]  # bit b of word w is column 32w + b
Window = UInt32[Array, "... 32"]  # a word a row
Cell = Int[Array, "2"]


def pack(cells: np.ndarray) -> np.ndarray:
    """From (..., rows, columns) of booleans to a board."""
    spare = [(0, 0)] * (cells.ndim - 1) + [(0, -cells.shape[-1] % WORD)]
    words = np.packbits(np.pad(cells, spare), axis=-1, bitorder="little")
    return np.ascontiguousarray(np.ascontiguousarray(words).view("<u4").swapaxes(-1, -2))


def pack_shapes(shapes: np.ndarray) -> np.ndarray:
    return pack(shapes)[..., 0, :]


def everywhere(size: int) -> np.ndarray:
    return pack(np.ones((size, size), bool))


def unpack(board: Board) -> Bool[Array, "... rows columns"]:
    """NumPy in gives NumPy out."""
    bits = (board.swapaxes(-1, -2)[..., None] >> np.arange(WORD, dtype=np.uint32)) & 1
    return bits.reshape(*bits.shape[:-2], -1)[..., : board.shape[-1]] == 1


def _shifted(words: Array, left: Array) -> Array:
    """XLA shifts every bit out when the distance is negative, or 32 and over."""
    return lax.shift_left(*jnp.broadcast_arrays(words, left.astype(jnp.uint32))) | (
        lax.shift_right_logical(*jnp.broadcast_arrays(words, (-left).astype(jnp.uint32)))
    )


def _offsets(board: Board, column: Array) -> Array:
    return (WORD * jnp.arange(board.shape[-2]) - (column - MIDDLE))[:, None]


def _rows(words: Array, first: Array, count: int) -> Array:
    """Zeros past either end."""
    padded = jnp.pad(words, [(0, 0)] * (words.ndim - 1) + [(count, count)])
    return lax.dynamic_slice_in_dim(padded, first + count, count, -1, allow_negative_indices=False)


def union(words: Array, axis: int) -> Array:
    return jnp.bitwise_or.reduce(words, axis=axis)


def window(board: Board, at: Cell) -> Window:
    return union(_shifted(_rows(board, at[0] - MIDDLE, WORD), _offsets(board, at[1])), -2)


def wide_window(board: Board, at: Cell) -> UInt32[Array, "2 64"]:
    """A board of 64 x 64 cells, with `window` in its middle."""
    rows, offsets = _rows(board, at[0] - MIDDLE - HALF, 2 * WORD), _offsets(board, at[1])
    return jnp.stack([union(_shifted(rows, offsets + side), -2) for side in (HALF, -HALF)])


def placed(shape: Window, at: Cell, like: Board) -> Board:
    rows = _rows(shape, MIDDLE - at[0], like.shape[-1])
    return _shifted(rows[..., None, :], -_offsets(like, at[1]))


def count(shape: Window) -> Int[Array, "..."]:
    return lax.population_count(shape).sum(axis=-1, dtype=jnp.int32)


def total(board: Board) -> Int[Array, "..."]:
    return count(board).sum(axis=-1)


def first_cells(shape: Window, cells: Array) -> Window:
    """That many of its cells, in row-major order."""
    in_row = lax.population_count(shape).astype(jnp.int32)
    wanted = cells - (in_row * np.tri(WORD, k=-1, dtype=np.int32)).sum(axis=-1)
    low = jnp.zeros_like(shape)  # the widest mask of low bits that keeps no more than are wanted
    for bits in (16, 8, 4, 2, 1):
        wider = (low << bits) | (2**bits - 1)
        low = jnp.where(lax.population_count(shape & wider).astype(jnp.int32) <= wanted, wider, low)
    return jnp.where(in_row <= wanted, shape, shape & low)


def widened(board: Board, cells: int) -> Board:
    """With every cell that is within so many rows and columns of one of its own."""
    edge = jnp.pad(board, ((1, 1), (0, 0)))
    before, after, wide = edge[:-2], edge[2:], board
    for by in range(1, cells + 1):
        wide |= (board << by) | (board >> by) | (before >> (WORD - by)) | (after << (WORD - by))
    tall, rows = jnp.pad(wide, ((0, 0), (cells, cells))), board.shape[-1]
    return union(jnp.stack([tall[:, by : by + rows] for by in range(2 * cells + 1)]), 0)
