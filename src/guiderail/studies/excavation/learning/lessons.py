"""The maps that a train stage is given."""

from typing import Any

from guiderail.envs.excavation.levels import SIZE
from guiderail.envs.excavation.training_maps import TrainingMaps, training_maps
from guiderail.errors import GuiderailError
from guiderail.studies.excavation.datasets.dataset import read_level
from guiderail.study import Job


def maps_for(job: Job[Any], seed: int) -> TrainingMaps:
    levels = {level: read_level(job.inputs["maps"], level) for level in job.settings.levels}
    for level, maps in levels.items():
        if maps[0].size != SIZE:
            sizes = f"{SIZE} cells a side, and those of {level} have {maps[0].size}"
            raise GuiderailError(f"a policy trains on maps of {sizes}")
    return training_maps(levels, job.settings.mirrored, seed)
