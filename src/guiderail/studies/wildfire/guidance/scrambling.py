"""The scrambled control, and noise: a guide's advice with other regions in it."""

from collections.abc import Sequence

import numpy as np

from guiderail.envs.wildfire.island import REGIONS
from guiderail.studies.wildfire.guidance.intervention import Ground, Guide
from guiderail.studies.wildfire.guidance.reports import Advice
from guiderail.studies.wildfire.learning.backend import View


def relabelled(advice: Advice, occasion: Sequence[int]) -> Advice:
    """The same planes, kept together or apart as before, with the regions' names shuffled."""
    labels = np.random.default_rng(occasion).permutation(len(REGIONS)).tolist()
    return advice._replace(tasks={plane: labels[region] for plane, region in advice.tasks.items()})


def scrambled(guide: Guide, seed: Sequence[int], chance: float = 1) -> Guide:
    def corrupted(advice: Advice, occasion: Sequence[int]) -> Advice:
        hit = np.random.default_rng([1, *occasion]).random() < chance
        return relabelled(advice, occasion) if hit else advice

    def shuffle(view: View, free: np.ndarray, ground: Ground) -> dict[int, Advice]:
        return {
            env: corrupted(advice, [*seed, view.episode[env], view.clock[env]])
            for env, advice in guide(view, free, ground).items()
        }

    return shuffle
