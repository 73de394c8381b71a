"""Words and a scripted guide for Gymnasium's Pendulum, which must swing up and stay there."""

import math
from bisect import bisect
from collections.abc import Sequence

__all__ = ["ACTIONS", "describe", "rule"]

Observation = Sequence[float]  # the cosine and sine of its angle from upright, and its spin

CLOCKWISE, REST, ANTICLOCKWISE = "turn clockwise", "rest", "turn anticlockwise"
ACTIONS = {CLOCKWISE: [-2], REST: [0], ANTICLOCKWISE: [2]}
ANGLES = 0.1, 0.5, 1.2, 2.2
PLACES = "almost upright", "a little off upright", "high up", "about level", "hanging low"
SPINS = 0.5, 2.0, 5.0
PACES = "very slowly", "slowly", "briskly", "very fast"
GRAVITY = 15  # the spin that a level pendulum gains in a second


def describe(observation: Observation) -> str:
    """Where the pendulum is, and how it swings.

    Args:
        observation: The environment's own.
    """
    cosine, sine, spin = observation
    place = PLACES[bisect(ANGLES, abs(math.atan2(sine, cosine)))]
    side, way = "left" if sine > 0 else "right", "anticlockwise" if spin > 0 else "clockwise"
    motion = f"{'falling' if sine * spin > 0 else 'rising'} {PACES[bisect(SPINS, abs(spin))]}"
    return f"The pendulum is {place}, on the {side}. It is {motion}, and moves {way}."


def rule(observation: Observation) -> str:
    """It gives the pendulum the energy to reach the top, and balances it there.

    Args:
        observation: As in `describe`.
    """
    cosine, sine, spin = observation
    if abs(angle := math.atan2(sine, cosine)) < ANGLES[1]:
        return CLOCKWISE if 4 * angle + spin > 0 else ANTICLOCKWISE
    lacks_energy = spin**2 / 2 < GRAVITY * (1 - cosine)
    return ANTICLOCKWISE if (spin > 0) == lacks_energy else CLOCKWISE
