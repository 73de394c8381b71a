import pytest

from guiderail.pipeline.config import load_experiment
from guiderail.studies.wildfire import backends  # noqa: F401  (it sets how JAX dispatches)
from support.hub import TOKEN, stand_in_hub
from support.project import ROOT, Project


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project", "wildfire")


@pytest.fixture(scope="session")
def _planned_in(tmp_path_factory):
    return Project.create(tmp_path_factory.mktemp("planning") / "project", "wildfire")


@pytest.fixture
def planning(_planned_in, monkeypatch):
    """As `here`, but shared by the tests that run no stage."""
    monkeypatch.chdir(_planned_in.root)
    return _planned_in


@pytest.fixture(scope="session")
def shipped():
    """The study's config in an experiment that ships."""

    def config(experiment):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(ROOT)
            return load_experiment(experiment).studies["wildfire"][1]

    return config


@pytest.fixture
def hub(monkeypatch):
    with stand_in_hub() as (address, repositories, requests):
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield repositories, requests
