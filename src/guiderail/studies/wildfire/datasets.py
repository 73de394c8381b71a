"""The dataset stage: the maps of one level, for training or for testing."""

from pathlib import Path

import safetensors.numpy

from guiderail.envs.wildfire.maps import Maps, generate
from guiderail.studies.wildfire.settings import BASE_SEEDS, Dataset
from guiderail.study import Job

FILE, FORMAT = "maps.safetensors", "1"


def make_maps(dataset: Dataset) -> Maps:
    return generate(dataset.level, dataset.random_village, dataset.count, BASE_SEEDS[dataset.phase])


def read_maps(folder: Path) -> Maps:
    return Maps(**safetensors.numpy.load_file(folder / FILE))


def run(job: Job[Dataset]) -> None:
    content = safetensors.numpy.save(make_maps(job.settings)._asdict(), {"format": FORMAT})
    (job.out / FILE).write_bytes(content)
