import gc
import os
import runpy
import signal
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from guiderail.pipeline.arithmetic import fix_arithmetic
from support import compiler, unchanging
from support.project import ROOT, SMALL, SUPPORT, Project, lacking
from support.providers import KEYS, Providers

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """The workers inherit this. With more threads than cores, libraries spin as they wait."""
    fix_arithmetic(threads=1)
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # `guiderail.run` stays where a test's mocks are
    # A shell starts a background job with Ctrl-C ignored, which the tests' programs would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.fsync = lambda _: None  # no test cuts the power, and waiting for the disk adds up
    gc.set_threshold(100_000)  # collecting the tests imports JAX, PyTorch and much else
    unchanging.look_once()


def wants_slow(config):
    """Slow tests run with --slow, or when they are asked for by marker or by id."""
    return config.option.slow or config.option.markexpr or any("::" in a for a in config.args)


def pytest_xdist_auto_num_workers(config):
    """Each worker imports everything. Among slow tests, one is often waiting for Slurm."""
    return min(os.cpu_count(), 4) + bool(config.option.slow)


def pytest_addoption(parser):
    parser.addoption(
        "--slow",
        action="store_true",
        help="Also run the slow tests: schedulers, the browser, real models and long learning.",
    )


def pytest_collection_modifyitems(config, items):
    if not wants_slow(config):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    # Slurm's tests mostly wait. Left to the end, they would do so with both cores idle.
    items.sort(key=lambda item: item.path.name != "test_slurm.py")


def pytest_collection_finish():
    gc.freeze()  # or each full collection would search all that was imported


def pytest_runtest_setup(item):
    compiler.optimise(any(mark.name in ("optimised", "reference") for mark in item.iter_markers()))


@pytest.fixture(scope="session", autouse=True)
def stray_connections(tmp_path_factory):
    """No test sees a real key, or reaches a host beyond loopback."""
    folder = tmp_path_factory.mktemp("shared")  # two levels up, the test workers meet
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")) or name == "GUIDERAIL_PROJECT":
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # hundreds of processes would each compile
    os.environ.update(
        STRAY_CONNECTIONS=str(folder / "stray"),
        DVC_NO_ANALYTICS="1",
        DVC_SITE_CACHE_DIR=str(folder / "dvc"),
        JAX_COMPILATION_CACHE_DIR=str(folder.parents[1] / "jax"),
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
        NO_PROXY="127.0.0.1,localhost",
    )
    compiler.keep_programs_in(os.environ["JAX_COMPILATION_CACHE_DIR"])
    runpy.run_path(SUPPORT / "site" / "sitecustomize.py")
    return folder / "stray"


@pytest.fixture(autouse=True)
def _own_search_path(monkeypatch):
    """Entering a project adds it, and every later import would look there."""
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(autouse=True)
def _brief_trials(monkeypatch):
    """Hundreds of tests try an environment first. The programs that they start do so in full."""
    monkeypatch.setattr("guiderail.envs.adapters.contract.TRIAL", 25)


@pytest.fixture(autouse=True)
def _only_own_servers(stray_connections):
    yield
    hosts = stray_connections.read_text() if stray_connections.exists() else ""
    stray_connections.unlink(missing_ok=True)
    assert not hosts


@pytest.fixture(scope="session")
def fetch():
    """Downloads a model of config/models.yaml: the one use of the network."""

    def folder_of(name):
        env = {key: value for key, value in os.environ.items() if key != "STRAY_CONNECTIONS"}
        command = [sys.executable, "-m", "guiderail", "fetch", "--model", name]
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
        if done.returncode:
            lacking(done.stderr)
        return done.stdout.strip().partition(": ")[2]

    return folder_of


@pytest.fixture(scope="session")
def small_model(fetch):
    return fetch("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def reference():
    """Finds the files that match a pattern among the original systems' outputs."""
    folder = Path(os.environ.get("GUIDERAIL_REFERENCE", ROOT.parent / "shared/reference"))
    return lambda pattern: sorted(folder.glob(pattern)) or lacking(f"needs {folder / pattern}")


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "project")


@pytest.fixture
def here(project, monkeypatch):
    """A project that this process works in."""
    monkeypatch.chdir(project.root)
    return project


@pytest.fixture(scope="session")
def finished_once(tmp_path_factory, small_model):
    shared = tmp_path_factory.mktemp("shared").parents[bool(os.environ.get("PYTEST_XDIST_WORKER"))]
    project = Project(shared / "finished")
    with FileLock(shared / "finished.lock"):  # one worker makes it for both
        if not (project / "results/mine/report.html").exists():
            Project.create(project.root).with_source().experiment(SMALL)
            project.run("snakemake", "all")
    return project


@pytest.fixture
def finished(finished_once, tmp_path):
    """The small experiment, as `snakemake all` left it."""
    return finished_once.copy(tmp_path / "finished")


@pytest.fixture
def server(monkeypatch):
    for variable, key in KEYS.items():
        monkeypatch.setenv(variable, key)
    with Providers() as providers:
        yield providers


@pytest.fixture
def outside(tmp_path):
    """A folder in an environment that has the two wheels, and borrows only the libraries."""
    outside, venv = Project(tmp_path), tmp_path / "venv"
    outside.run(sys.executable, "-m", "venv", "--without-pip", venv)
    site = next(venv.glob("lib/*/site-packages"))
    for library in os.scandir(sysconfig.get_path("purelib")):
        if "guiderail" not in library.name:
            (site / library.name).symlink_to(library.path)
    for source in (ROOT, ROOT / "examples/bandit"):
        Project(source).run("hatchling", "build", "--target", "wheel", "--directory", tmp_path)
    for wheel in tmp_path.glob("*.whl"):
        zipfile.ZipFile(wheel).extractall(site)
    for program in ("guiderail", "snakemake", "dvc"):
        outside.write(f"venv/bin/{program}", f'#!/bin/sh\nexec python -P -m {program} "$@"')
        (venv / "bin" / program).chmod(0o755)
    outside.env = {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    return outside
