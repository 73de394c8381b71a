"""The dataset stage: the maps of one level, for training or for testing."""

from pathlib import Path

import safetensors.numpy

from guiderail.envs.wildfire.maps import Maps, generate
from guiderail.io.files import write_atomic
from guiderail.studies.wildfire.settings import BASE_SEEDS, Dataset
from guiderail.study import Job, folders_by_seed

FILE, FORMAT = "maps.safetensors", "1"
STRIDE = 10_000  # between the streams of two seeds, so that no test map is a training map


def make_maps(dataset: Dataset, seed: int = 0) -> Maps:
    stream = BASE_SEEDS[dataset.phase] + STRIDE * seed
    return generate(dataset.level, dataset.random_village, dataset.count, stream, dataset.fires)


def read_maps(folder: Path) -> Maps:
    return Maps(**safetensors.numpy.load_file(folder / FILE))


def run(job: Job[Dataset]) -> None:
    for seed, folder in folders_by_seed(job.out, job.settings.draws).items():
        maps = make_maps(job.settings, seed)
        write_atomic(folder / FILE, safetensors.numpy.save(maps._asdict(), {"format": FORMAT}))
