"""Terra's rewards for a step, dense or sparse, and one that guiderail shapes for short training."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from guiderail.envs.excavation import bits, rules
from guiderail.envs.excavation.machine import BUCKET, CELL_METRES
from guiderail.envs.excavation.rules import Effect, State

# When it works and when it fails, for the actions 0 to 5, a dig, a dump and a wait.
DENSE = np.array(
    [
        [-0.1, -0.1, -0.1, -0.1, -0.05, -0.05, 0, 0, 0],
        [-0.3, -0.3, -0.2, -0.2, -0.05, -0.05, -0.25, -1, 0],
    ]
)
SPARSE = np.array(
    [
        [-0.05, -0.05, -0.1, -0.1, -0.01, -0.01, 0, 0, 0],
        [-0.15, -0.15, -0.2, -0.2, -0.01, -0.01, -0.3, -0.3, 0],
    ]
)
HALO, A_CELL, A_LIFT = 4, 0.004, 0.03  # cells around the work, and rewards beside 1 for success
SUCCESS, EXISTENCE, SCALE = 100, -0.1, 100


def reward(
    before: State, action: Int[Array, ""], effect: Effect, success: Bool[Array, ""], sparse: bool
) -> Float[Array, ""]:
    column = action + ((action == BUCKET) & (before.machine.load > 0))
    earned = jnp.asarray(SPARSE if sparse else DENSE)[effect.failed.astype(int), column]
    if not sparse:
        earned += 0.2 * effect.dug - 0.18 * effect.lifted_off_zone + 0.15 * effect.put_on_zone
    return (earned + SUCCESS * success + EXISTENCE + _trench_term(before)) / SCALE


def _trench_term(state: State) -> Float[Array, ""]:
    """A charge for standing off the nearest trench's axis, and for standing askew to it."""
    (a, b, c), (row, col) = state.site.axes.T, state.machine.at
    used = (a != 0) | (b != 0)
    distances = jnp.where(used, jnp.abs(a * col + b * row + c) / jnp.hypot(a, b), jnp.inf)
    nearest = distances.argmin()
    turn = (jnp.degrees(jnp.arctan2(a[nearest], -b[nearest])) - 30 * state.machine.base) % 180
    far = jnp.where(distances[nearest] > 2.5, distances[nearest], 0)
    return jnp.where(
        used.any(), -0.04 * CELL_METRES * far - 0.08 * jnp.minimum(turn, 180 - turn) / 90, 0
    )


def shaped_reward(before: State, after: State, effect: Effect) -> Array:
    """For shrinking the ground around the work, so that a cell left behind costs what a drive back
    would. Lifting soil that was put away is charged, and discounting makes time dear.
    """
    was, now = (bits.total(bits.widened(rules.work_left(*s[:2]), HALO)) for s in (before, after))
    return A_CELL * (was - now) - A_LIFT * (effect.lifted_off_zone > 0) + rules.succeeded(after)
