"""A test's project keeps only the study that its folder is named after."""

from functools import cache

import pytest

from support.project import Project


@pytest.fixture
def project(tmp_path, request):
    return Project.create(tmp_path / "project", request.path.parent.name)


@pytest.fixture(scope="session")
def _shared_project(tmp_path_factory):
    return cache(lambda study: Project.create(tmp_path_factory.mktemp(study) / "project", study))


@pytest.fixture
def planning(_shared_project, request, monkeypatch):
    """As `here`, but shared by the tests that run no stage."""
    project = _shared_project(request.path.parent.name)
    monkeypatch.chdir(project.root)
    return project
