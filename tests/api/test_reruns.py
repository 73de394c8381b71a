"""A `folder` of `guiderail.run`: why it runs again, and how it moves to another machine."""

import errno
import shutil
import sys
from pathlib import Path
from unittest import mock

import pytest

import guiderail
from guiderail import GuiderailError
from support import picks
from support.project import Project

TAXI = """
from pathlib import Path

import gymnasium

HERE = Path(__file__).parent


class Taxi(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.fare = int((HERE / "fare.txt").read_text())
        return 0, {}

    def step(self, action):
        return 1, self.fare, True, False, {}


def describe(seen):
    return "A road."


def trainer(env, seed, steps):
    for _ in range(steps):
        env.reset()
        env.step(0)
    return lambda seen: 0
"""
KEYS = {key: picks.STUDY[key] for key in ("instruction", "actions", "arms", "figures", "episodes")}
KEYS |= {"seeds": 2, "samples": 5, "steps": 5, "folder": "runs", "progress_bar": False}


@pytest.fixture
def call(monkeypatch):
    """Each is as in a new process."""
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("taxi.py").write_text(TAXI)
    Path("fare.txt").write_text("3")

    def run(**keys):
        import taxi

        try:
            given = {"describe": taxi.describe, "trainer": taxi.trainer}
            return guiderail.run(taxi.Taxi, **KEYS | given | keys)
        finally:
            del sys.modules["taxi"]

    return run


def test_each_rerun_says_why_and_only_code_can_be_accepted(call, caplog):
    assert (call().trained, call().reruns) == (2, {})
    Path("fare.txt").write_text("4")
    result = call(accept=True)
    assert (result.trained, set(result.episodes["return"])) == (2, {4})
    assert result.reruns["train/unguided"] == "files changed: fare.txt"
    assert "again: files changed: fare.txt" in caplog.text
    Path("fare.txt").write_text("3")
    assert call().trained == 0

    Path("taxi.py").write_text(
        TAXI.replace("return 0, {}", "return 0, dict(tip=open('tip').read())")
    )
    Path("tip").write_text("1")
    assert call(accept=True).trained == 0
    assert "accepted as harmless" in call().report.read_text()
    Path("tip").write_text("2")
    assert call().reruns["train/unguided"] == "files changed: ./tip"


def test_a_function_goes_by_its_own_module_and_no_file_names_this_machine(call, served):
    call(model=served | {"name": "openai/x"}, arms={"model": None}, trainer=None, steps=8, seeds=1)
    assert "taxi:describe" in Path("runs/results/python/report.html").read_text()
    for path in filter(Path.is_file, Path("runs/results").rglob("*")):
        for place in (Path.cwd(), Path(guiderail.__file__).parents[2]):
            assert f"{place}/".encode() not in path.read_bytes(), path


def test_a_folder_that_cannot_be_written_is_named(call, capsys, caplog):
    Path("taken").touch()
    for folder, cause in (("taken", "it is a file"), ("taken/below", "Not a directory")):
        with pytest.raises(GuiderailError, match=rf"folder: cannot write to .*taken.* \({cause}\)"):
            call(folder=folder)
    for number, cause in ((errno.EROFS, "Read-only"), (errno.ENOSPC, "No space")):
        with (
            mock.patch.object(Path, "touch", side_effect=OSError(number, cause)),
            pytest.raises(GuiderailError, match=f"folder: cannot write to .*{cause}"),
        ):
            call()
    (log := Path("runs/logs/python/gymnasium/train/.unguided.log")).parent.mkdir(parents=True)
    log.symlink_to("/dev/full")
    caplog.set_level("INFO", "guiderail")
    assert call().trained == 2
    assert "Traceback" not in capsys.readouterr().err


@pytest.mark.slow
def test_it_is_done_in_another_folder_and_install_and_accepts_another_package(outside, tmp_path):
    script = f"""
        import guiderail, taxi
        result = guiderail.run(
            lambda: taxi.Taxi(), describe=taxi.describe, trainer=taxi.trainer, workers=2, **{KEYS}
        )
        print("trained", result.trained, "again", sorted(result.reruns))
        """
    first, second = Project(tmp_path / "first"), Project(tmp_path / "elsewhere/second")
    for name, text in {"taxi.py": TAXI, "fare.txt": "3", "script.py": script}.items():
        first.write(name, text)
    assert "trained 2" in first.run("python", "script.py")
    second.root.parent.mkdir()
    shutil.move(first.root, second.root)
    second.env = outside.env
    assert "trained 0 again []" in second.run("python", "script.py")

    second.write("site/numpy-99.dist-info/METADATA", "Name: numpy\nVersion: 99\n")
    third = second.copy(tmp_path / "third")
    said = third.run("python", "script.py")
    assert "packages changed: numpy" in said
    assert "`accept=True` keeps the runs" in said
    assert "packages changed: numpy" in second.run("guiderail", "accept", "runs")
    said = second.run("python", "script.py")
    assert "trained 0" in said
    assert "train/unguided" not in said
