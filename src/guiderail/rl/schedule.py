"""Values that change as training goes on."""

from collections.abc import Sequence


def stepped(values: Sequence[float], share: float) -> float:
    """One of several values, each of which holds for an equal part of training.

    Args:
        values: In their order.
        share: How much of training is done, from 0 to 1.
    """
    return values[min(int(share * len(values)), len(values) - 1)]


def ramp(share: float, length: float) -> float:
    """Rises from 0 to 1, and stays there. Given the share that is left, it is a linear decay.

    Args:
        share: Of training, from 0 to 1.
        length: The share over which it rises.
    """
    return min(1.0, share / length) if length else 1.0
