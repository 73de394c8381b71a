"""./run, with stand-ins for Python and uv that note how they were called."""

import os
import shutil
import subprocess

import pytest

from support.project import ROOT

PYTHON = """#!/bin/sh
case "$*" in
    "-m venv "*) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" && cp "$0" "$3/bin/uv" ;;
    *--editable*) echo installed >>"$NOTES"; echo "$UV_SAYS"; [ -z "$UV_SAYS" ] ;;
esac
"""


@pytest.fixture
def run(tmp_path):
    root, tools = tmp_path / "a project", tmp_path / "tools"
    root.mkdir()
    tools.mkdir()
    for name in ("run", "constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, root)
    for name in ("python3.11", "python3.12", "python3", "python"):
        (tools / name).write_text(PYTHON if name == "python3.12" else "#!/bin/sh\nexit 1\n")
        (tools / name).chmod(0o755)

    def call(*command, **more):
        env = {"PATH": f"{tools}{os.pathsep}{os.defpath}", "NOTES": tmp_path / "notes"} | more
        return subprocess.run(
            [root / "run", *command], cwd=tools, env=env, capture_output=True, text=True
        )

    call.root, call.tools, call.notes = root, tools, tmp_path / "notes"
    return call


def test_it_finds_a_python_installs_once_and_keeps_the_folder(run):
    assert run("pwd").stdout == f"{run.tools.resolve()}\n"
    assert run("sh", "-c", "command -v uv").stdout == f"{run.root.resolve()}/.venv/bin/uv\n"
    assert run.notes.read_text() == "installed\n"
    (run.root / "constraints.txt").write_text("jax==1")
    assert run("sh", "-c", "exit 7").returncode == 7
    assert run.notes.read_text() == "installed\n" * 2


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("error: Failed to fetch: `jax`", "Check the network"),
        ("Failed to download `jax`: No space left on device", "the disk is full"),
        ("Failed to build `fast==1`: fatal error: Python.h: No such file", "has no wheel"),
        ("No solution found when resolving dependencies", "for the reason above"),
    ],
)
def test_a_failed_install_gives_its_real_cause_and_is_tried_again(run, said, cause):
    failed = run("true", UV_SAYS=said)
    assert failed.returncode == 1
    assert said in failed.stderr
    assert cause in failed.stderr
    assert ("network" in failed.stderr) == ("network" in cause)
    assert run("true").returncode == 0
    assert run.notes.read_text() == "installed\n" * 2


def test_it_installs_again_after_uv_sync_took_its_tools_out(run):
    run("true")
    (run.root / ".venv/bin/uv").unlink()
    (run.root / ".venv/bin/python").write_text(
        PYTHON.replace("esac", '*pip*) cp "$0" "${0%/*}/uv"\nesac')
    )
    assert run("true").returncode == 0
    assert run.notes.read_text() == "installed\n" * 2


def test_no_suitable_python_names_the_fix(run):
    (run.tools / "python3.12").write_text("#!/bin/sh\nexit 1\n")
    assert "found no Python 3.11, 3.12 or 3.13" in run("true").stderr
