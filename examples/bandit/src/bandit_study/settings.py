"""All that can change the result of each stage."""

from guiderail.rl import PpoSettings
from guiderail.study import Settings


class Guidance(Settings):
    seeds: tuple[int, ...]  # none, where all seeds get the same advice
    noise: float  # the probability that a job gets the advice for another


class Training(Settings):
    seeds: tuple[int, ...]
    iterations: int
    ppo: PpoSettings
    kl_weight: float


class Evaluation(Settings):
    seeds: tuple[int, ...]
    arm: str
