"""The dataset stage: new maps, or some of a user's, in Terra's layout."""

from guiderail.envs.excavation.generators import generate
from guiderail.envs.excavation.site import Map
from guiderail.studies.excavation.datasets.dataset import read_level, write_level
from guiderail.studies.excavation.datasets.settings import Dataset
from guiderail.study import Job


def maps_of(dataset: Dataset) -> dict[str, list[Map]]:
    if dataset.source:
        return {
            level: read_level(dataset.source, level, dataset.numbers) for level in dataset.levels
        }
    stream = int(dataset.phase == "test")
    return {
        level: [generate(level, stream, n) for n in dataset.numbers] for level in dataset.levels
    }


def run(job: Job[Dataset]) -> None:
    for level, maps in maps_of(job.settings).items():
        write_level(job.out, level, maps)
