"""The choice among a step's modes, by their value and by how little each has been tried."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from guiderail.envs.manipulation.episode import Choose
from guiderail.envs.manipulation.geometry import Array
from guiderail.studies.manipulation.learning.settings import Choosing

Value = Callable[[Array], float]


def chances(values: Array, uncertainty: Array, beta: float) -> Array:
    advantage = beta * (values - values.mean()).clip(-1, 1)
    weights: Array = uncertainty * np.exp(advantage - advantage.max())
    return weights / float(weights.sum())


def best(value: Value) -> Choose:
    """For tests, which leave the uncertainty alone."""
    return lambda _, views: int(np.argmax([value(view) for view in views]))


@dataclass
class Explorer:
    """Chooses in training, and keeps the chances that it drew with."""

    settings: Choosing
    uncertainty: list[Array]  # for each step of the plan, and changed in place
    rng: np.random.Generator
    used_chances: dict[int, list[Array]] = field(default_factory=dict)

    def choose(self, value: Value, episode: int, step: int, views: Sequence[Array]) -> int:
        settings, uncertainty = self.settings, self.uncertainty[step]
        beta = settings.beta if episode >= settings.uniform_episodes else 0
        probs = chances(np.array([value(view) for view in views]), uncertainty, beta)
        self.used_chances.setdefault(step, []).append(probs)
        mode = int(self.rng.choice(len(views), p=probs))
        uncertainty[mode] = max(settings.floor, settings.decay * uncertainty[mode])
        return mode
