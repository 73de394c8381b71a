"""Reward shaping by a potential (Ng, Harada and Russell, 1999), and the scale of a measure."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from guiderail.rl.coaching import Coach
from guiderail.rl.outliers import winsorised


class Potential(Coach):
    """Adds beta * (gamma * potential after - potential before), so that no loop earns anything.

    The potential is 0 once the task has ended, and is kept where only time ran out.

    Args:
        potential: Gives a number from 0 to 1 for an agent. It is called once for each observation.
        agent: At its first step.
        beta: The strength. At 1, the whole potential is worth a typical return.
        gamma: The learner's discount.
    """

    def __init__(
        self, potential: Callable[[Any], float], agent: Any, beta: float, gamma: float
    ) -> None:
        self._potential, self._beta, self._gamma = potential, beta, gamma
        self._now = potential(agent)

    def reward(self, agent: Any) -> float:
        """As `Coach.reward`.

        Args:
            agent: After the step.
        """
        before = self._now
        self._now = self._potential(agent) if agent.active or agent.truncated else 0.0
        after = 0.0 if agent.life_lost else self._now  # the learner's episode ends with a life
        return self._beta * (self._gamma * after - before)


class Bonus(Coach):
    """Pays beta times some measure after each step. It can be farmed."""

    def __init__(self, measure: Callable[[Any], float], beta: float) -> None:
        self._measure, self._beta = measure, beta

    def reward(self, agent: Any) -> float:
        return self._beta * self._measure(agent) if agent.active or agent.truncated else 0.0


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

    def potential(self, value: float) -> float:
        """Random play's best is a half. It rises on towards 1, as a learner will do better."""
        return math.atan(max(0.0, value - self.low) / self.spread) * 2 / math.pi
