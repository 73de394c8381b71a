"""A fault drill: whatever befalls a run, it says so or resumes, and ends with the same bytes."""

import errno
import os
import random
import re
import signal
import time
from contextlib import suppress
from subprocess import TimeoutExpired

import psutil
import pytest

from guiderail.errors import GuiderailError
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.pipeline.schedulers.failures import explaining
from support.project import wait_for

TRAIN = "toy/train/sine.model"
CHUNKS, KILLS = 8, 3


def toy(server):
    return f"""
        model: {{name: openai/mine, api_base: "{server.address()}"}}
        studies:
          toy: {{seeds: 3, chunks: {CHUNKS}, arms: {{model: {{guide: model}}}}}}
        """


def results(project):
    files = (path for path in (project / "results/mine/toy").rglob("*") if path.is_file())
    return {
        p.relative_to(project.root): p.read_bytes() for p in files if p.name != "provenance.json"
    }


def paid_for(project):
    """Answers and finished runs, with when they were written."""
    store = project / "store"
    files = [*store.glob("answers/**/*.json*"), *store.glob("runs/*/finished.json")]
    return {(path, path.stat().st_mtime_ns) for path in files}


@pytest.mark.slow
def test_kills_a_full_disk_a_torn_checkpoint_and_a_second_run(project, server, tmp_path):
    project.experiment(toy(server))
    unbroken = project.copy(tmp_path / "unbroken")
    unbroken.run("snakemake", "toy")
    server.seen.clear()
    chance, kept = random.Random(0), set()

    def nothing_is_lost():
        assert kept <= paid_for(project)
        kept.update(paid_for(project))

    def training():
        (project / "dawdling").unlink(missing_ok=True)
        run = project.start("snakemake", "toy")
        wait_for((project / "dawdling").exists)
        return run

    own_caches = ("PYTHONDONTWRITEBYTECODE=1", "JAX_COMPILATION_CACHE_DIR=store/compiled")
    # A limit on the size of files tears a write as a full disk does. A checkpoint takes 130 kB.
    for limit, command in (
        (4000, ["snakemake", "toy"]),
        (chance.randrange(60_000, 120_000), ["guiderail", "stage", "mine", TRAIN]),
    ):
        output = project.run(
            "env", *own_caches, "prlimit", f"--fsize={limit}", *command, fails=True
        )
        assert "File too large" in output
        assert "Traceback" not in output
        nothing_is_lost()
    assert kept

    project.write("dawdle", "")
    for _ in range(KILLS - 1):
        run = training()
        time.sleep(chance.uniform(0, 5))
        os.killpg(run.pid, signal.SIGKILL)
        run.communicate()
        nothing_is_lost()

    run = training()  # as the system kills the largest process when memory runs out
    for process in psutil.Process(run.pid).children(recursive=True)[-1:]:
        process.kill()
    assert f"resources: {{{TRAIN}: {{memory_mb: 4000}}}}" in run.communicate()[0]
    nothing_is_lost()

    torn = max(project.root.glob("store/runs/*/checkpoints/*.safetensors"), key=os.path.getmtime)
    os.truncate(torn, chance.randrange(torn.stat().st_size))
    run = training()
    assert "another Snakemake is running" in project.run("snakemake", "toy", fails=True)
    second = project.start("guiderail", "stage", "mine", TRAIN)  # as DVC would
    (project / "dawdle").unlink()
    assert "is damaged; falling back" in run.communicate()[0]
    assert "Traceback" not in second.communicate()[0]
    project.run("snakemake", "toy")
    nothing_is_lost()
    assert results(project) == results(unbroken)

    # Training is over, so these kills fall on planning, short stages, and moving files into place.
    project.run("rm", "-r", "results/mine/toy")
    for _ in range(KILLS + 1):
        run = project.start("snakemake", "toy")
        with suppress(TimeoutExpired):
            run.communicate(timeout=chance.uniform(0.5, 12))
        if run.returncode is None:
            os.killpg(run.pid, signal.SIGKILL)
        assert "Traceback" not in run.communicate()[0]
        nothing_is_lost()
    project.run("snakemake", "toy")
    assert results(project) == results(unbroken)
    assert len(server.seen) <= CHUNKS + KILLS  # a call in flight dies with its job


@pytest.mark.slow
def test_a_disk_that_fills_as_dvc_records_is_named_and_recorded_later(finished):
    full = """
        import errno, shutil
        copy = shutil.copyfile
        def copyfile(source, target):
            if str(source).endswith(".png"):
                raise OSError(errno.ENOSPC, "No space left on device")
            return copy(source, target)
        shutil.copyfile = copyfile
        """
    finished.write("site/sitecustomize.py", full)
    finished.run("rm", "-r", ".dvc/cache", "dvc.lock")
    output = finished.run("guiderail", "plan", "--record", fails=True)
    assert "listener_policy.png could not be copied to its cache" in output
    assert "Traceback" not in output
    (finished / "site/sitecustomize.py").unlink()
    assert finished.snakemake("all") == set()
    finished.assert_idle()


@pytest.mark.slow
def test_one_failed_study_leaves_the_others_and_a_report(finished):
    broken = "{environment: <b>Nowhere-v0, instruction: x, actions: [a, b], describe: 'os:getcwd'}"
    finished.append("config/experiments/mine.yaml", f"  gymnasium: {broken}\n")
    (finished / "results/mine/figures/say_select/listener_policy.png").unlink()
    output = finished.run("snakemake", "all", "--keep-going", fails=True)
    assert "`guiderail report mine`" in output
    page = (finished / finished.run("guiderail", "report").strip()).read_text()
    assert re.search("Gymnasium</strong>.*This study has not finished", page)
    assert "&lt;b&gt;Nowhere-v0" in page
    assert re.search("Say-Select</a><small>.*?>Inconclusive<", page, re.DOTALL)
    assert "data:image/png" in page


@pytest.mark.slow
def test_a_change_of_code_keeps_the_runs_that_it_replaces(finished):
    stage = finished / "results/mine/say_select/train/model"
    before = (stage / "seed_0/weights.safetensors").read_bytes()
    finished.run("rm", "-r", "store/runs")
    finished.replace(
        "src/guiderail/studies/say_select/learning/stage.py", "(run.seed)", "(run.seed + 9)"
    )
    assert "are kept in store/replaced" in finished.stage("say_select/train/model")
    assert (stage / "seed_0/weights.safetensors").read_bytes() != before
    (kept,) = (finished / "store/replaced").rglob("seed_0/weights.safetensors")
    assert kept.read_bytes() == before


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (MemoryError(), "raise `memory_mb` from 1500"),
        (RuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating"), "raise `memory_mb`"),
        (OSError(errno.ENOSPC, "No space left on device"), "make room, and the same command"),
    ],
)
def test_a_limit_of_the_machine_names_its_cure(here, error, advice):
    node = make_plan(load_experiment("smoke")).nodes["report"]
    with pytest.raises(GuiderailError, match=advice), explaining(node):
        raise error
