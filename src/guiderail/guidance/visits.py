"""What each agent has met in its episode, in arrays of a fixed size."""

from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from guiderail.envs.adapters.random_play import sampled
from guiderail.rl.interfaces import Array, Step
from guiderail.rl.scaling.cells import RECURRING
from guiderail.rl.scaling.outliers import usual_range

if TYPE_CHECKING:
    from guiderail.envs import Task

SLOTS = 1024  # for each agent. A situation is forgotten when another takes its slot.
ODD = np.uint32(0x9E3779B1)  # multiplying by it spreads a number's low bits over the high ones
MAX_SAMPLES = 2000  # steps of random play
NEAR = 5  # steps; observations are near if random play usually goes further in so many
PLACES = 64  # continuous observations that are remembered
MAX_AXES = 16  # with more inputs, distances are taken along so many random directions


def _put(table: Array, slots: Array, values: Array) -> Array:
    """One value for each row. On the host it is done in place, as a copy would cost far more."""
    index = np.arange(len(table)), slots
    if isinstance(table, np.ndarray):
        table[index] = values
        return table
    return table.at[index].set(values)


class VisitCounts(NamedTuple):
    """A hash table for each agent, by situation and episode, so that it is never cleared."""

    keys: Array
    counts: Array

    @classmethod
    def empty(cls, step: Step) -> Self:
        shape = len(step.active), SLOTS
        return cls(step.xp.zeros(shape, np.uint32), step.xp.zeros(shape, np.int32))

    def visit(self, step: Step, hashes: Array) -> tuple["VisitCounts", Array]:
        """Also gives each situation's visits in this episode, with this one."""
        keys = (hashes + (step.episode.astype(np.uint32) + 1) * ODD) * ODD
        slots, rows = (keys >> 16) % SLOTS, np.arange(len(keys))
        counts = self.counts[rows, slots] * (self.keys[rows, slots] == keys) + 1
        return VisitCounts(_put(self.keys, slots, keys), _put(self.counts, slots, counts)), counts


@cache
def _multipliers(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**32, size=count, dtype=np.uint32) | 1


def hash_of(rows: Array) -> Array:
    """32 bits for each row of single-precision numbers."""
    bits = rows.view(np.uint32)
    return (bits ^ (bits >> 15)) @ _multipliers(rows.shape[1])


class ExactNovelty:
    """An observation is new unless its episode has had the very same."""

    def init(self, step: Step) -> VisitCounts:
        return VisitCounts.empty(step)

    def is_new(self, visits: Any, step: Step) -> tuple[Any, Array]:
        visits, counts = visits.visit(step, hash_of(step.inputs))
        return visits, counts == 1


class Places(NamedTuple):
    points: Array  # the last that were new, in a ring
    count: Array  # of those in this episode


class NearNovelty:
    """Continuous observations never recur, so one is new unless it is near a recent new one.

    Args:
        widths: Divide each input, so that its unit does not matter.
    """

    def __init__(self, widths: list[float], radius: float) -> None:
        axes = np.eye(len(widths)) if len(widths) <= MAX_AXES else _random_axes(len(widths))
        self._axes = (axes / np.array(widths)[:, None] / radius).astype(np.float32)

    def init(self, step: Step) -> Places:
        points = step.xp.zeros((len(step.active), PLACES, self._axes.shape[1]), np.float32)
        return Places(points, 0 * step.time)

    def is_new(self, places: Any, step: Step) -> tuple[Any, Array]:
        point, count = step.inputs @ self._axes, places.count * ~step.first
        gaps = places.points - point[:, None]
        near = step.xp.einsum("rpa,rpa->rp", gaps, gaps) <= 1
        new = ~(near & (np.arange(PLACES) < count[:, None])).any(axis=1)
        slots = count % PLACES
        kept = step.xp.where(new[:, None], point, places.points[np.arange(len(point)), slots])
        return Places(_put(places.points, slots, kept), count + new), new


def _random_axes(inputs: int) -> np.ndarray:
    return np.random.default_rng(0).normal(0, MAX_AXES**-0.5, (inputs, MAX_AXES))


def resolution(task: "Task") -> dict[str, Any]:
    """The arguments of `NearNovelty`, from random play. Discrete observations get none."""
    episodes: dict[int, list[np.ndarray]] = {}

    def keep(step: Step, row: int) -> None:
        if row % task.env.agents == 0:
            episodes.setdefault(step.episode[row], []).append(step.inputs[row])

    sampled(task.env, min(task.samples, MAX_SAMPLES), keep)
    paths = [np.array(episode) for episode in episodes.values()]
    distinct = sum(len(np.unique(path, axis=0)) for path in paths)
    if distinct < (1 - RECURRING) * sum(map(len, paths)):
        return {}
    low, high = usual_range(np.concatenate(paths))
    widths = np.where(high > low, high - low, 1)
    moves = np.concatenate([np.linalg.norm((p[NEAR:] - p[:-NEAR]) / widths, axis=1) for p in paths])
    if not moves.any():
        return {}
    return {"widths": widths.tolist(), "radius": float(np.median(moves[moves > 0]))}
