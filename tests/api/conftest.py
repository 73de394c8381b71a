import re

import pytest

from support.providers import Say


@pytest.fixture(autouse=True)
def _nowhere(tmp_path, monkeypatch):
    """An empty folder that is in no project, and a cache of the test's own."""
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    monkeypatch.setattr("guiderail.api.models.user_cache_path", lambda _: tmp_path / "cache")


@pytest.fixture
def served(server):
    """The keys of a mock model, which does what the sign says."""
    server.answer = lambda seen: Say(re.search(r"the sign says (\w+)", seen.text)[1])
    return {"name": "openai/mock", "api_base": server.address()}
