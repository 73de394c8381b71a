"""Words and scripted guides for Gymnasium's mountain cars, which must swing to reach a flag."""

import math
from bisect import bisect
from collections.abc import Sequence

__all__ = ["FORMULA", "GOALS", "PLAN", "describe", "features", "progress", "rule"]

Observation = Sequence[float]  # the position, from -1.2 to the flag near 0.5, and the velocity

BORDERS = -1.0, -0.7, -0.3, 0.1
PLACES = (
    "high on the left slope",
    "low on the left slope",
    "at the bottom of the valley",
    "low on the right slope",
    "high on the right slope",
)
SPEEDS = 0.015, 0.04
PACES = "slowly", "briskly", "very fast"
GRAVITY = 0.0025  # as in the environment


def describe(observation: Observation) -> str:
    """Where the car is, and how it moves.

    Args:
        observation: The environment's own.
    """
    position, velocity = observation
    side, pace = "left" if velocity < 0 else "right", PACES[bisect(SPEEDS, abs(velocity))]
    return f"The car is {PLACES[bisect(BORDERS, position)]}. It is rolling {pace} to the {side}."


def rule(observation: Observation) -> str:
    """`push left` or `push right`, whichever way the car is rolling.

    Args:
        observation: As in `describe`.
    """
    return "push left" if observation[1] < 0 else "push right"


def features(observation: Observation) -> dict[str, float]:
    """The car's height and speed, and two measures that mislead.

    Args:
        observation: As in `describe`.
    """
    position, velocity = map(float, observation)
    return {
        "height": (math.sin(3 * position) + 1) / 3,
        "speed": abs(velocity),
        "distance_to_the_flag": abs(0.45 - position),
        "standing_still": at_rest(observation),
    }


def progress(observation: Observation) -> float:
    """The speed that the car would have at the bottom of the valley, from its energy.

    Args:
        observation: As in `describe`.
    """
    seen = features(observation)
    return math.sqrt(seen["speed"] ** 2 + 2 * GRAVITY * seen["height"])


def low_on_left(observation: Observation) -> bool:
    return observation[0] < BORDERS[1]


def high_on_left(observation: Observation) -> bool:
    return observation[0] < BORDERS[0]


def low_on_right(observation: Observation) -> bool:
    return observation[0] > BORDERS[2]


def high_on_right(observation: Observation) -> bool:
    return observation[0] > BORDERS[3]


def at_rest(observation: Observation) -> bool:
    return abs(observation[1]) < SPEEDS[0] / 10


GOALS = {
    "climb high up the right slope": high_on_right,
    "stand still": at_rest,
    "swing a little way up the left slope": low_on_left,
    "swing high up the left slope": high_on_left,
    "swing a little way up the right slope": low_on_right,
}
PLAN = (
    "swing a little way up the left slope",
    "swing a little way up the right slope",
    "swing high up the left slope",
    "climb high up the right slope",
)
FORMULA = "sqrt(speed * speed + 0.005 * height)"
