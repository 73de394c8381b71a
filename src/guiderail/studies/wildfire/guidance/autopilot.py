"""Flies a plane to the region that it was sent to. It reads only the vector, and never drops."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from guiderail.envs.wildfire.island import BOUNDARY, WAYPOINTS
from guiderail.envs.wildfire.measures import HEADING, POSITION, SEEN, TANK

COOLDOWN = 300  # steps
ARRIVAL = 25.0
FULL_STEERING = np.radians(15)
# What is left of a queue. An empty tank gets all three legs, and a full one the last.
DONE, GO, REFILL, GO_EMPTY = range(4)

_WAYPOINTS = np.array([complex(*point) for point in WAYPOINTS], np.complex64)


class Queues(NamedTuple):
    leg: Int[Any, "envs planes"]
    region: Int[Any, "envs planes"]
    busy: Int[Any, "envs planes"]  # steps until it is free

    @classmethod
    def empty(cls, num_envs: int, planes: int) -> Self:
        return cls(*(np.zeros((num_envs, planes), np.int32) for _ in cls._fields))


def as_complex(pairs: Float[Any, "... 2"]) -> Array:
    return lax.complex(pairs[..., 0], pairs[..., 1])


def outwards(position: Array) -> Array:
    """To the sea, along the axis on which it is nearer."""
    return jnp.where(abs(position.real) >= abs(position.imag), position.real, 1j * position.imag)


def steering(vector: Float[Any, "... 8"], wanted: Array) -> Float[Array, "..."]:
    angle = jnp.angle(wanted * as_complex(vector[..., HEADING]).conj())
    return jnp.clip(angle / FULL_STEERING, -1, 1)


def is_lost(vector: Float[Any, "... 8"]) -> Bool[Any, "..."]:
    """It has water, and no fire in sight."""
    return (vector[..., TANK] > 0) & (vector[..., SEEN] == 0)


def assign(
    queues: Queues, vector: np.ndarray, env: int, tasks: Mapping[int, int], released: Sequence[int]
) -> None:
    """In place. A task replaces what its plane was doing. A released plane is free at once."""
    for plane in released:
        queues.leg[env, plane] = queues.busy[env, plane] = 0
    for plane, region in tasks.items():
        queues.leg[env, plane] = GO if vector[env, plane, TANK] else GO_EMPTY
        queues.region[env, plane], queues.busy[env, plane] = region, COOLDOWN


def fly(
    queues: Queues, vector: Float[Any, "envs planes 8"], flying: Bool[Any, "envs planes"]
) -> tuple[Queues, Bool[Array, "envs planes"], Float[Array, "envs planes"]]:
    """The queues a step later, the planes that it overrides on this one, and their steering."""
    position = BOUNDARY * as_complex(vector[..., POSITION])
    to_waypoint = jnp.take(_WAYPOINTS, queues.region, mode="clip") - position
    arrived = abs(to_waypoint) <= ARRIVAL
    leg = queues.leg * (flying & (queues.busy > 0))
    leg -= (leg == GO_EMPTY) & arrived
    leg -= (leg == REFILL) & (vector[..., TANK] > 0)
    leg -= (leg == GO) & arrived
    steer = steering(vector, jnp.where(leg == REFILL, outwards(position), to_waypoint))
    return Queues(leg, queues.region, jnp.maximum(queues.busy - 1, 0) * flying), leg > DONE, steer
