"""Flies a plane to the region that it was sent to. It reads only the vector, and never drops."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from guiderail.envs.wildfire.island import BOUNDARY, WAYPOINTS
from guiderail.envs.wildfire.measures import HEADING, POSITION, TANK

COOLDOWN = 300  # steps
ARRIVAL = 25.0
FULL_STEERING = np.radians(15)
# What is left of a queue. An empty tank gets all three legs, and a full one the last.
DONE, GO, REFILL, GO_EMPTY = range(4)

_WAYPOINTS = np.array([complex(*point) for point in WAYPOINTS], np.complex64)


class Queues(NamedTuple):
    leg: Int[np.ndarray, "envs planes"]
    region: Int[np.ndarray, "envs planes"]
    busy: Int[np.ndarray, "envs planes"]  # steps until it is free

    @classmethod
    def empty(cls, num_envs: int, planes: int) -> Self:
        return cls(*(np.zeros((num_envs, planes), np.int32) for _ in cls._fields))


def as_complex(pairs: Float[np.ndarray, "... 2"]) -> np.ndarray:
    return np.ascontiguousarray(pairs, np.float32).view(np.complex64)[..., 0]


def outwards(position: np.ndarray) -> np.ndarray:
    """To the sea, along the axis on which it is nearer."""
    return np.where(abs(position.real) >= abs(position.imag), position.real, 1j * position.imag)


def steering(vector: Float[np.ndarray, "... 8"], wanted: np.ndarray) -> Float[np.ndarray, "..."]:
    angle = np.angle(wanted * as_complex(vector[..., HEADING]).conj())
    return np.asarray(np.minimum(np.maximum(angle / FULL_STEERING, -1), 1), np.float32)


def assign(queues: Queues, vector: np.ndarray, tasks: list[tuple[int, int, int]]) -> Queues:
    """Each task is an env, a plane and a region. It replaces what that plane was doing."""
    leg, regions, busy = (array.copy() for array in queues)
    for env, plane, region in tasks:
        leg[env, plane] = GO if vector[env, plane, TANK] else GO_EMPTY
        regions[env, plane], busy[env, plane] = region, COOLDOWN
    return Queues(leg, regions, busy)


def fly(
    queues: Queues, vector: Float[np.ndarray, "envs planes 8"], flying: np.ndarray
) -> tuple[Queues, Bool[np.ndarray, "envs planes"], Float[np.ndarray, "envs planes"]]:
    """The queues a step later, the planes that it overrides on this one, and their steering."""
    position = BOUNDARY * as_complex(vector[..., POSITION])
    to_waypoint = _WAYPOINTS[queues.region] - position
    arrived = abs(to_waypoint) <= ARRIVAL
    leg = queues.leg * (flying & (queues.busy > 0))
    leg -= (leg == GO_EMPTY) & arrived
    leg -= (leg == REFILL) & (vector[..., TANK] > 0)
    leg -= (leg == GO) & arrived
    steer = steering(vector, np.where(leg == REFILL, outwards(position), to_waypoint))
    return Queues(leg, queues.region, np.maximum(queues.busy - 1, 0) * flying), leg > DONE, steer
