"""No GPU is needed: they are known by name alone, and `nvidia-smi` is a mock."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from guiderail.errors import GuiderailError
from guiderail.pipeline.schedulers import gpus
from guiderail.pipeline.schedulers.gpus import VISIBLE, local_gpus, own_gpus
from support.project import wait_for


@pytest.fixture(autouse=True)
def two(monkeypatch, tmp_path):
    monkeypatch.setenv(VISIBLE, "3, GPU-ab")
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(gpus, "PAUSE_SECONDS", 0.01)


@pytest.mark.parametrize(
    ("visible", "found"), [("", []), ("-1", []), ("1,0,1", ["1", "0"]), (None, ["0", "1", "2"])]
)
def test_the_variable_wins_over_the_drivers_list(monkeypatch, tmp_path, visible, found):
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf '0\\n1\\n2\\n'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv(VISIBLE) if visible is None else monkeypatch.setenv(VISIBLE, visible)
    assert local_gpus() == found


def test_each_stage_sees_a_gpu_of_its_own_and_a_third_waits(monkeypatch, caplog):
    caplog.set_level("INFO", "guiderail")
    monkeypatch.setattr(gpus, "local_gpus", lambda: ["3", "GPU-ab"])

    def stage():
        with own_gpus(1):
            return os.environ[VISIBLE]

    with ThreadPoolExecutor() as pool, own_gpus(1):
        assert os.environ[VISIBLE] == "3"
        with own_gpus(1):
            assert os.environ[VISIBLE] == "GPU-ab"
            third = pool.submit(stage)
            wait_for(lambda: "waiting for a GPU" in caplog.text)
            assert not third.done()
        assert third.result() == "GPU-ab"


def test_more_than_there_are_is_refused_unless_slurm_gives_them(monkeypatch):
    with pytest.raises(GuiderailError, match="ask for 3 GPUs, and there are 2"), own_gpus(3):
        pass
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    with own_gpus(3):
        assert os.environ[VISIBLE] == "3, GPU-ab"
