"""Reward shaping by a potential (Ng, Harada and Russell, 1999), and the scale of a measure."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from guiderail.envs.adapters.user.reader import as_number, of_observations
from guiderail.guidance.mechanism import FormKeys
from guiderail.rl.interfaces import Array, Context, Guidance, State, Step
from guiderail.rl.scaling.outliers import winsorised


class ShapingKeys(FormKeys):
    """For a mechanism that shapes the reward.

    Attributes:
        bonus: Whether shaping pays a direct bonus, which can be farmed, in place of a change in
            potential.
    """

    bonus: bool = False


class Shaped(NamedTuple):
    potential: Array  # of the last observation
    inner: State  # what `measure` keeps


class Shaping(Guidance):
    """Adds strength * (gamma * potential after - potential before), so that no loop earns anything.

    The potential is 0 once the task has ended, and is kept where only time ran out. A subclass
    defines `measure`. With `bonus`, that is itself paid after each step, which can be farmed.
    """

    def __init__(self, strength: float, gamma: float, bonus: bool = False) -> None:
        self.strength, self.gamma, self.bonus = strength, gamma, bonus

    def measure(self, inner: State, step: Step, rows: Array) -> tuple[State, Array]:
        """The potential in some rows, from 0 to 1. It is called once for each observation."""
        raise NotImplementedError

    def init(self, step: Step) -> Shaped:
        return Shaped(0 * step.reward, None)

    def begin(self, state: Shaped, step: Step, context: Context) -> Shaped:
        if self.bonus:
            return state
        inner, first = self.measure(state.inner, step, step.first)
        return Shaped(step.xp.where(step.first, first, state.potential), inner)

    def reward(self, state: Shaped, step: Step, next_step: Step) -> tuple[Shaped, Array]:
        rows = step.active & (next_step.active | next_step.truncated)
        inner, now = self.measure(state.inner, next_step, rows)
        if self.bonus:
            return Shaped(state.potential, inner), self.strength * now * rows
        change = self.gamma * now * ~next_step.terminated - state.potential
        return Shaped(now, inner), self.strength * change


class Potential(Shaping):
    """Shaping by a function of the observation, which no loop can farm.

    Args:
        potential: Gives a number from 0 to 1. It gets the `info` too, if it takes that.
        strength: At 1, the whole potential is worth a typical return.
        gamma: The learner's discount.
    """

    def __init__(self, potential: Callable[..., Any], strength: float, gamma: float) -> None:
        super().__init__(strength, gamma)
        self._potential = of_observations("mechanism", potential, as_number)

    def measure(self, inner: State, step: Step, rows: Array) -> tuple[State, Array]:
        return inner, step.map(self._potential, rows)


class Scale(NamedTuple):
    """How a measure varies in random play, outliers aside."""

    low: float
    spread: float  # from the lowest to the highest
    mean: float
    deviation: float
    median: float

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        """A constant measure gets a spread of 1, which suits only a model's scores."""
        given = winsorised(values)
        spread, deviation = np.ptp(given) or 1, given.std() or 1
        return cls(*map(float, (given.min(), spread, given.mean(), deviation, np.median(given))))

    def potential(self, values: Array) -> Array:
        """Random play's best is a half. It rises on towards 1, as a learner will do better."""
        xp = values.__array_namespace__()
        return xp.arctan(xp.maximum(values - self.low, 0) / self.spread) * (2 / np.pi)
