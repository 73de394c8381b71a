"""The scrambled control, and noise: a guide's advice where it was not meant."""

from collections.abc import Sequence

import numpy as np

from guiderail.envs.wildfire.island import REGIONS
from guiderail.studies.wildfire.guidance.intervention import Ground, Guide, report_of
from guiderail.studies.wildfire.guidance.reports import Advice
from guiderail.studies.wildfire.learning.backend import View

REMEMBERED = 2000  # answers
MAX_PLANES = 6


def relabelled(advice: Advice, occasion: Sequence[int]) -> Advice:
    """The same planes, kept together or apart as before, with the regions' names shuffled."""
    labels = np.random.default_rng(occasion).permutation(len(REGIONS)).tolist()
    return advice._replace(tasks={plane: labels[region] for plane, region in advice.tasks.items()})


def noisy(guide: Guide, seed: Sequence[int], chance: float) -> Guide:
    def corrupted(advice: Advice, occasion: Sequence[int]) -> Advice:
        hit = np.random.default_rng([1, *occasion]).random() < chance
        return relabelled(advice, occasion) if hit else advice

    def shuffle(view: View, free: np.ndarray, ground: Ground) -> dict[int, Advice]:
        return {
            env: corrupted(advice, [*seed, view.episode[env], view.clock[env]])
            for env, advice in guide(view, free, ground).items()
        }

    return shuffle


class Scrambled:
    """Each report gets the guide's answer to another, drawn by how often that was met of late.

    The planes that the guide would send go where that answer sent its own. A run's first report has
    no other answer to take.
    """

    def __init__(self, guide: Guide, seed: Sequence[int]) -> None:
        self._guide, self._seed = guide, seed
        self.memory = np.zeros((0, 1 + MAX_PLANES), np.int64)  # a report's key, and then regions

    def __call__(self, view: View, free: np.ndarray, ground: Ground) -> dict[int, Advice]:
        given = dict(self._guide(view, free, ground))
        for env, advice in given.items():
            if advice.tasks:
                key = hash(report_of(view, env, free[env]))  # of whole numbers, so it never varies
                own = [key, *np.resize(list(advice.tasks.values()), MAX_PLANES)]
                others = self.memory[self.memory[:, 0] != key]
                random = np.random.default_rng([2, *self._seed, view.episode[env], view.clock[env]])
                _, *regions = random.choice(others) if len(others) else own
                given[env] = advice._replace(
                    tasks=dict(zip(advice.tasks, map(int, regions), strict=False))
                )
                self.memory = np.vstack([self.memory[1 - REMEMBERED :], own])
        return given
