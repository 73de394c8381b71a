"""Words and scripted guides for Gymnasium's LunarLander, which must set down on a pad."""

import math
from collections.abc import Sequence

__all__ = ["ACTIONS", "FORMULA", "describe", "features", "progress", "rule"]

# Its place from the pad, its velocity, its tilt and spin to the left, and each leg's contact.
Observation = Sequence[float]

ACTIONS = ("coast", "tilt left", "fire the main engine", "tilt right")
COAST, LEFT, MAIN, RIGHT = ACTIONS
MAX_TILT, SLACK = 0.4, 0.05


def _sided(value: float, positive: str, negative: str) -> str:
    return f"{abs(value):.2f} {positive if value > 0 else negative}"


def describe(observation: Observation) -> str:
    """Its place, motion and tilt, in numbers. Nearly each is new, so give `questions`.

    Args:
        observation: The environment's own.
    """
    x, height, drift, climb, tilt, spin, *legs = observation
    return (
        f"The lander is {_sided(x, 'right', 'left')} of the pad, at a height of {height:.2f}. "
        f"It moves {_sided(drift, 'right', 'left')} and {_sided(climb, 'up', 'down')}. "
        f"It is tilted {_sided(tilt, 'left', 'right')}, and turns {_sided(spin, 'left', 'right')}. "
        f"Legs on the ground: {int(sum(legs))}."
    )


def rule(observation: Observation) -> str:
    """A PD controller, as Gymnasium's heuristic is. It tilts for the pad, and slows as it sinks.

    Args:
        observation: As in `describe`.
    """
    x, height, drift, climb, tilt, spin, *legs = observation
    if any(legs):
        return MAIN if climb < -2 * SLACK else COAST
    wanted_tilt = min(max(0.6 * x + 1.1 * drift, -MAX_TILT), MAX_TILT)
    turn = (wanted_tilt - tilt) / 2 - spin
    lift = (0.6 * abs(x) - height - climb) / 2
    if lift > max(abs(turn), SLACK):
        return MAIN
    return COAST if abs(turn) < SLACK else LEFT if turn > 0 else RIGHT


def features(observation: Observation) -> dict[str, float]:
    """Its distance from the pad, its height, speed and tilt, and its legs on the ground.

    Args:
        observation: As in `describe`.
    """
    x, height, drift, climb, tilt, _, *legs = map(float, observation)
    return {
        "distance_to_the_pad": math.hypot(x, height),
        "height": height,
        "speed": math.hypot(drift, climb),
        "tilt": abs(tilt),
        "legs_on_the_ground": sum(legs),
    }


def progress(observation: Observation) -> float:
    """It is highest for a lander that rests upright on the pad.

    Args:
        observation: As in `describe`.
    """
    seen = features(observation)
    return -seen["distance_to_the_pad"] - seen["speed"] - seen["tilt"]


FORMULA = "-distance_to_the_pad - speed - tilt"
