"""All that can change the result of each stage."""

from guiderail.study import Settings


class Guidance(Settings):
    seeds: tuple[int, ...]
    noise: float  # the chance that a job's advice is shuffled


class Trial(Settings):
    seeds: tuple[int, ...]
    arm: str
    customers: int
