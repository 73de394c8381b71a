"""The novelty bonus: a control that explores with no guide."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from guiderail.guidance.visits import ODD, VisitCounts, hash_of
from guiderail.rl.interfaces import Array, Context, Guidance, Step
from guiderail.rl.scaling.cells import grid_axes

if TYPE_CHECKING:
    from guiderail.envs import Task

SLOT_BITS = 18  # of the run's table. Observations that share a slot share a count.
UNIT = 0.02  # of a typical return: what a strength of 1 pays for something quite new
FADE = 0.5  # the last share of training, over which the bonus falls to zero


class Counts(NamedTuple):
    in_episode: VisitCounts
    in_run: Array  # the episodes that have met each observation, by its hash
    weight: Array  # of each row's episode


class Novelty(Guidance):
    """Pays for an observation's first visit in an episode, over the root of its count in the run.

    Observations that never recur are counted by their cell in a grid.
    """

    fades = True

    def __init__(self, task: "Task", strength: float) -> None:
        scales, self._strength = task.scales, strength
        self._axes, self._traced = None, (scales, strength)
        if scales.cell:
            self._axes = grid_axes(scales, task.env.encoder.size) / np.float32(scales.cell)
        self._in_run = np.zeros(2**SLOT_BITS, np.int32)  # a trainer's copies all count in it

    def __eq__(self, other: object) -> bool:
        """Runs on one task share a jitted rollout."""
        return isinstance(other, Novelty) and self._traced == other._traced

    def __hash__(self) -> int:
        return hash(self._traced)

    def _hashes(self, step: Step) -> Array:
        return hash_of(step.inputs if self._axes is None else step.inputs @ self._axes // 1)

    def init(self, step: Step) -> Counts:
        return Counts(VisitCounts.empty(step), step.xp.asarray(self._in_run), 0 * step.reward)

    def begin(self, state: Counts, step: Step, context: Context) -> Counts:
        weight = UNIT * self._strength * step.xp.clip((1 - context.progress) / FADE, 0, 1)
        return state._replace(weight=step.xp.where(step.first, weight, state.weight))

    def reward(self, state: Counts, step: Step, next_step: Step) -> tuple[Counts, Array]:
        hashes = self._hashes(next_step)
        in_episode, visits = state.in_episode.visit(next_step, hashes)
        new, slots = step.active & (visits == 1), hashes * ODD >> (32 - SLOT_BITS)
        if step.xp is np:
            np.add.at(in_run := state.in_run, slots, new)
        else:
            in_run = state.in_run.at[slots].add(new)
        bonus = state.weight * new / step.xp.sqrt(step.xp.maximum(in_run[slots], 1))
        return Counts(in_episode, in_run, state.weight), bonus
