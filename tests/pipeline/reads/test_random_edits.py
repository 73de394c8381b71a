"""After any edit, a second result is a fresh run's. With no edit, nothing runs."""

import json
import random

import pytest

from guiderail.pipeline.cache.receipts import survey
from support import picks
from support.installing import install
from support.project import Project

WORLD = """
import functools, importlib, os
from pathlib import Path

import gymnasium

import physics

CONSTANT = 1
AT_IMPORT = int(Path("start.txt").read_text())


@functools.cache
def cached():
    return int(Path(__file__).with_name("table.txt").read_text())


def prize():
    late = importlib.import_module("hel" + "per").VALUE
    levels = sum(int(path.read_text()) for path in Path("levels").glob("*.txt"))
    with open("world.log", "a") as log:
        print("paid", file=log)
    parts = CONSTANT, AT_IMPORT, cached(), late, levels, physics.gravity(), os.path.exists("hard")
    return sum(parts) + int(os.environ.get("BONUS", 0))


class World(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    @functools.cached_property
    def prize(self):
        return prize()

    def step(self, action):
        return 1, self.prize, True, False, {}


def trainer(env, seed, steps):
    for _ in range(steps):
        env.reset()
        env.step(0)
    return lambda observation: 0
"""
PHYSICS = """
from pathlib import Path

def gravity():
    return {} + int(Path(__file__).with_name("g.txt").read_text())
"""
KEYS = {
    "environment": "lab.world:World",
    "trainer": "lab.world:trainer",
    "describe": "words:describe",
    **{key: picks.STUDY[key] for key in ("instruction", "actions", "arms", "figures", "episodes")},
    **{"seeds": 2, "samples": 5, "steps": 5},
}
SCRIPT = f"""
import sys
import guiderail

for folder in sys.argv[2:]:
    workers = int(sys.argv[1]) if folder == "kept" else 1
    result = guiderail.run(**{KEYS}, folder=folder, workers=workers, progress_bar=False)
    print("result", result.trained, result.episodes["return"].mean())
"""


def edits(project, set_variable):
    """Each takes a new digit. It keeps the size of its file, so that only content shows it."""

    def physics(constant, version="1.0"):
        files = {"physics/__init__.py": PHYSICS.format(constant), "physics/g.txt": "1"}
        install(project, "physics", version, files)

    def toggle(name, n):
        (project / name).unlink() if (project / name).exists() else project.write(name, str(n))

    site = project.root.parent / "site-packages"
    return [
        lambda n: project.write("lab/world.py", WORLD.replace("CONSTANT = 1", f"CONSTANT = {n}")),
        lambda n: project.write("helper.py", f"VALUE = {n}"),
        lambda n: project.write("start.txt", str(n)),
        lambda n: project.write("lab/table.txt", str(n)),
        lambda n: project.write("levels/first.txt", str(n)),
        lambda n: toggle(f"levels/{n % 2}.txt", n),
        lambda n: toggle("hard", n),
        lambda n: set_variable("BONUS", str(n)),
        physics,
        lambda n: physics(n, f"1.{n}"),
        lambda n: project.write(site / "physics/__init__.py", PHYSICS.format(n)),
        lambda n: project.write(site / "physics/g.txt", str(n)),
    ]


def edited_at_random(project, set_variable, seed):
    """Yields at the start, and after each kind of edit."""
    project.write("lab/__init__.py", "")
    project.write("words.py", "def describe(seen):\n    return 'Here.'\n")
    chance, kinds = random.Random(seed), edits(project, set_variable)
    for edit in kinds:
        edit(1)
    yield
    for edit in chance.sample(kinds, len(kinds)):
        edit(chance.randrange(2, 10))
        yield


def test_in_a_project(mine, monkeypatch):
    def stale():
        mine.forget_modules()
        return [id for id, status in survey(mine.plan()).items() if id in ids and not status.done]

    ids, found = (picks.SAMPLE, picks.TRAIN, picks.EVALUATE), []
    mine.experiment(json.dumps({"studies": {"gymnasium": KEYS}}))
    for _ in edited_at_random(mine, monkeypatch.setenv, seed=0):
        if todo := stale():
            mine.run_here(*todo)
        assert not stale()
        found.append(picks.smallest_return(mine))
        mine.run_here(*ids, forced_by=str(len(found)))
        assert picks.smallest_return(mine) == found[-1]
    assert len(set(found)) > 8


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_from_python(tmp_path, workers):
    project = Project(tmp_path / "project")
    project.write("script.py", SCRIPT)
    # The caller's own import could take old bytecode, and then nothing would have changed.
    project.env = {"PYTHONPATH": str(tmp_path / "site-packages"), "PYTHONDONTWRITEBYTECODE": "1"}
    found = set()
    for step, _ in enumerate(edited_at_random(project, project.env.__setitem__, workers)):
        if step % 2 == 0:  # a call takes seconds
            said = project.run("python", "script.py", workers, "kept", "kept", f"fresh/{step}")
            second, third, fresh = (line.split() for line in said.splitlines() if "result" in line)
            assert (second[2], third[1:]) == (fresh[2], ["0", fresh[2]]), said
            found.add(fresh[2])
    assert len(found) > 4
