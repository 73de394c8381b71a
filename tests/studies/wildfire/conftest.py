import pytest

from guiderail.pipeline.plan.config import load_experiment
from support.hub import TOKEN, stand_in_hub
from support.project import ROOT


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
