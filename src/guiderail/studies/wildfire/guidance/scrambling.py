"""The scrambled and blind controls, and noise: a guide's advice where it was not meant."""

from collections.abc import Sequence

import numpy as np

from guiderail.envs.wildfire.island import REGIONS
from guiderail.guidance import exchanged
from guiderail.studies.wildfire.guidance.intervention import Guide, OnReports
from guiderail.studies.wildfire.guidance.reports import Advice, Report
from guiderail.studies.wildfire.learning.backend import View

REMEMBERED = 2000  # answers
MAX_PLANES = 6


def relabelled(advice: Advice, occasion: Sequence[int]) -> Advice:
    """The same planes, kept together or apart as before, with the regions' names shuffled."""
    labels = exchanged(range(len(REGIONS)), np.random.default_rng(occasion))
    return advice._replace(tasks={plane: labels[region] for plane, region in advice.tasks.items()})


def noisy(guide: Guide, seed: Sequence[int], chance: float) -> Guide:
    def corrupted(advice: Advice, occasion: Sequence[int]) -> Advice:
        hit = np.random.default_rng([1, *occasion]).random() < chance
        return relabelled(advice, occasion) if hit else advice

    def shuffle(view: View, free: np.ndarray) -> dict[int, Advice]:
        return {
            env: corrupted(advice, [*seed, view.episode[env], view.clock[env]])
            for env, advice in guide(view, free).items()
        }

    return shuffle


def scrambled(guide: OnReports, seed: int) -> Guide:
    """Each report gets the answer to another: that with its fires and planes in other regions."""
    random = np.random.default_rng(seed)
    for_fires, for_planes = (exchanged(range(len(REGIONS)), random) for _ in range(2))

    def moved(report: Report) -> Report:
        planes = tuple((plane, for_planes[region]) for plane, region in report.planes)
        fires = tuple(sorted(for_fires[region] for region in report.fires))
        return report._replace(planes=planes, fires=fires)

    return OnReports(lambda reports: guide.controller([moved(report) for report in reports]))


class Blind:
    """The planes that the guide would send go where any of its recent answers sent theirs.

    That is a draw from its mean answer, weighted by visits.
    """

    def __init__(self, guide: Guide, seed: Sequence[int]) -> None:
        self._guide, self._seed = guide, seed
        self.memory = np.zeros((0, MAX_PLANES), np.int64)  # the regions of each answer

    def __call__(self, view: View, free: np.ndarray) -> dict[int, Advice]:
        given = dict(self._guide(view, free))
        for env, advice in given.items():
            if advice.tasks:
                sent = np.resize(list(advice.tasks.values()), MAX_PLANES)
                self.memory = np.vstack([self.memory[1 - REMEMBERED :], sent])
                random = np.random.default_rng([2, *self._seed, view.episode[env], view.clock[env]])
                regions = random.choice(self.memory).tolist()
                given[env] = advice._replace(tasks=dict(zip(advice.tasks, regions, strict=False)))
        return given
