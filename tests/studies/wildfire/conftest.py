import pytest

from guiderail.pipeline.config import load_experiment
from guiderail.studies.wildfire import backends  # noqa: F401  (it sets how JAX dispatches)
from support.project import ROOT, Project


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project", "wildfire")


@pytest.fixture(scope="session")
def shipped():
    """The study's config in an experiment that ships."""

    def config(experiment):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(ROOT)
            return load_experiment(experiment).studies["wildfire"][1]

    return config
