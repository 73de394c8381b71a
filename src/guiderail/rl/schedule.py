"""Values that change as training goes on. `share` is how much of it is done, from 0 to below 1."""

from collections.abc import Sequence


def stepped(values: Sequence[float], share: float) -> float:
    """Each value holds for an equal part of training."""
    return values[min(int(share * len(values)), len(values) - 1)]


def ramp(share: float, length: float) -> float:
    """From 0 up to 1 over the first `length` of training."""
    return min(1.0, share / length) if length else 1.0
