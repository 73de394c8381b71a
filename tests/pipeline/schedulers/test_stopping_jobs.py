"""A job stops when it is told to, whatever it is doing, and never ends well without its result."""

import os
import signal
import threading
from contextlib import suppress

import numpy as np
import psutil
import pytest

from guiderail.envs import Task
from guiderail.envs.adapters.user import hangs
from guiderail.pipeline.plan.config import load_experiment
from support import picks
from support.picks import SAMPLE
from support.project import SMALL, wait_for
from support.providers import Fail, Say

SLEEPS = "Path('hanging').touch(); time.sleep(999)"
# No Python handler runs until this call of compiled code returns.
COMPUTES = "Path('hanging').touch(); sum(range(10**15))"
SWALLOWS = (
    "Path('hanging').touch()\n    while True:\n        try: time.sleep(999)\n        except: pass"
)
STAGE = ("guiderail", "stage", "mine", SAMPLE)


def stop(process, how, *, from_terminal=False):
    """What it printed. Neither it nor any process that it started is left."""
    family = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if from_terminal else os.kill)(process.pid, how)
    try:
        output = process.communicate(timeout=60)[0]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode
    wait_for(lambda: not any(map(is_alive, family)))
    return output


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    ("command", "hang", "how"),
    [
        (STAGE, SLEEPS, signal.SIGTERM),
        pytest.param(STAGE, COMPUTES, signal.SIGKILL, marks=pytest.mark.slow),
        pytest.param(STAGE, COMPUTES, signal.SIGTERM, marks=pytest.mark.slow),
        pytest.param(("snakemake", "all"), SWALLOWS, signal.SIGINT, marks=pytest.mark.slow),
        pytest.param(("guiderail", "check"), SWALLOWS, signal.SIGINT, marks=pytest.mark.slow),
    ],
    ids=["sleeps", "killed", "computes", "snakemake", "check"],
)
def test_an_environment_that_hangs_is_stopped(project, command, hang, how):
    picks.write(project, hang)
    process = project.start(*command)
    wait_for((project / "hanging").exists)
    assert "Traceback" not in stop(process, how)
    assert not list(project.root.glob("results/mine/**/receipt.json"))


@pytest.mark.slow
@pytest.mark.parametrize("command", [("snakemake", "guidance"), ("dvc", "repro")], ids=str)
def test_ctrl_c_sends_no_more_requests_and_loses_no_answer(project, server, command):
    project.experiment(SMALL)
    model = f"model: {{name: openai/mine, api_base: '{server.address()}'}}\nconcurrency: 1\n"
    project.append("config/experiments/mine.yaml", model)
    project.run("guiderail", "plan")
    server.script = [Say("1"), Say("2")]
    server.answer = lambda _: Fail(429, headers={"Retry-After": "30"})
    process = project.start(*command)
    wait_for(lambda: len(server.seen) == 3)
    assert "Traceback" not in stop(process, signal.SIGINT, from_terminal=True)
    assert len(server.seen) == 3
    assert "3 calls to make (2 stored)" in project.run("guiderail", "check")


def test_an_environment_that_ends_the_process_fails_its_stage(project):
    picks.write(project, "os._exit(0)")
    assert "your code ended the process, with status 0" in project.stage(SAMPLE, fails=True)


def test_a_call_that_hangs_is_named_with_its_line(mine, monkeypatch, caplog):
    monkeypatch.setattr(hangs, "PATIENCE_SECONDS", 0.01)
    picks.write(mine, "\n    while not Path('go').exists(): time.sleep(0.01)\n    return 1")
    task = load_experiment("mine").studies["gymnasium"][1].task

    def step():
        with Task.of(task).env.batch(1, "train", 0) as envs:
            envs.step(*envs.restart(*envs.blank(), episodes=1), np.array([1]))

    (thread := threading.Thread(target=step, daemon=True)).start()
    wait_for(lambda: "it is in pick.py, line 11, in prize" in caplog.text, seconds=60)
    mine.write("go", "")
    thread.join()
