from functools import cache
from importlib import import_module
from unittest import mock

import pytest

from guiderail.envs.manipulation.backends.installed import missing
from guiderail.envs.manipulation.backends.opening import module_of, open_scene, sapien_scene
from guiderail.envs.manipulation.tasks import TASKS, Problem
from guiderail.studies.manipulation.guidance.plan_file import read_plan
from support import fake_rlbench
from support.project import lacking, shipped


@pytest.fixture(scope="session")
def laptop():
    return shipped("laptop", "manipulation")


@pytest.fixture(scope="session")
def maniskill():
    if why := missing("maniskill"):
        lacking(why)
    import_module(module_of(Problem("pick_cube", "maniskill")))
    # It collects garbage as it builds each scene, which takes a second in a process this full.
    with mock.patch("mani_skill.envs.sapien_env.gc"):
        yield


@pytest.fixture
def rlbench(monkeypatch):
    fake_rlbench.install(monkeypatch)


shared_scene = cache(sapien_scene)


@pytest.fixture
def scenes_shared(maniskill, monkeypatch):
    """A stage builds a new scene for each run. With this, it gets the one that the tests share."""

    def scene(problem):
        return (open_scene if problem.backend == "rlbench" else shared_scene)(problem)

    monkeypatch.setattr("guiderail.studies.manipulation.learning.inputs.open_scene", scene)


@pytest.fixture
def opened(request):
    """A problem and its scene: in SAPIEN, or in the fake of RLBench."""

    def open_it(task, fake=False):
        request.getfixturevalue("rlbench" if fake else "maniskill")
        sapien = "sapien_stand_in" if TASKS[task].from_rlbench else "maniskill"
        problem = Problem(task, "rlbench" if fake else sapien)
        return problem, (open_scene if fake else shared_scene)(problem)

    return open_it


@pytest.fixture
def reference_plan(reference):
    return lambda task: read_plan(reference(f"manipulation/{task}.json")[0], task)
