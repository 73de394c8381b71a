"""On a real one-node Slurm, which scripts/with-slurm starts for each test."""

import json

import pandas as pd
import pytest

from support.dice_project import LATE, with_dice
from support.project import ROOT, SMALL, needs_slurm

pytestmark = pytest.mark.slow

TOY = "studies: {toy: {seeds: 1, chunks: 900, arms: {unguided: {guide: none}}}}\n"
WEIGHTS = "results/mine/toy/train/sine.unguided/seed_0/w.safetensors"
# Waits until a job, perhaps a resubmitted one, is past its first checkpoints.
TRAINING = (
    "rm -f dawdling; until [ -e dawdling ]; do sleep 0.2; done; job=$(squeue -h -p main -t R -o %i)"
)


@pytest.fixture(autouse=True)
def _slurm_is_installed():
    needs_slurm()


def on_slurm(project, script, fails=False):
    command = ("timeout", "800", "bash", "-euc", script)
    return project.run(ROOT / "scripts/with-slurm", *command, fails=fails)


def test_slurm_gives_the_same_bytes_whatever_happens_to_config_meanwhile(project, finished):
    project.experiment(SMALL + "    resources: {report: {memory_mb: 777, minutes: 7, threads: 2}}")
    project.append("profiles/slurm/config.yaml", 'precommand: "export X=1 && touch set-up"\n')
    output = on_slurm(
        project,
        """
        cp config/experiments/mine.yaml planned.yaml
        snakemake --profile slurm all &
        until [ -n "$(squeue -h)" ]; do sleep 0.1; done
        echo '{extends: smoke, studies: {say_select: {episodes: 5}}}' > config/experiments/mine.yaml
        until [ -e results/mine/report.html ]; do kill -0 $!; sleep 0.2; done
        cp planned.yaml config/experiments/mine.yaml
        wait $!
        squeue -h -t all -o '%k %m %l %C %P'
        """,
    )
    assert project.tables("mine") == finished.tables("mine")
    assert "rule_run_report 777M 7:00 2 main" in output
    assert "model 4500M 20:00 1 main" in output
    assert (project / "set-up").exists()
    project.assert_idle()


def test_slurm_stops_at_the_look_that_decides(project):
    with_dice(project, LATE.replace("10, 15, 20", "15, 20"))
    on_slurm(project, "snakemake --profile slurm summary")
    assert pd.read_csv(project / "results/mine/dice/verdicts.csv")["seeds"].tolist() == [15]
    assert project.trained_runs() == 2 * 15


def test_a_job_that_is_cancelled_preempted_or_timed_out_is_resubmitted_and_resumes(
    project, tmp_path
):
    project.experiment(TOY)
    unbroken = project.copy(tmp_path / "unbroken")
    unbroken.stage("toy/train/sine.unguided")
    project.write("dawdle", "")
    gone = 'until [ -z "$(squeue -h -j $job)" ]; do sleep 0.2; done'
    output = on_slurm(
        project,
        f"""
        snakemake --profile slurm train &
        {TRAINING}; scancel $job; {gone}
        {TRAINING}; sbatch -p urgent --exclusive --wrap true; {gone}
        {TRAINING}; scontrol update JobId=$job EndTime=now+1; {gone}
        rm dawdle
        wait $!
        echo states: $(squeue -h -t all -p main -S i -o %T)
        """,
    )
    assert output.count("toy/train/sine.unguided ran out of time; raise `minutes` from 60") == 1
    assert "was killed" not in output
    assert "states: CANCELLED PREEMPTED TIMEOUT COMPLETED" in output
    assert (project / "logs/mine/toy/train/sine.unguided.log").read_text().count("resuming") == 3
    assert (project / WEIGHTS).read_bytes() == (unbroken / WEIGHTS).read_bytes()
    provenance = json.loads((project / WEIGHTS).parents[1].joinpath("provenance.json").read_text())
    assert provenance["runs"]["0"]["resumed"]


def test_resubmission_has_a_limit_and_the_profile_names_the_partition(project):
    project.experiment(TOY.replace("none", "model") + "model: gpt-4o\noffline: true")
    project.replace("profiles/slurm/config.yaml", "retries: 3", "retries: 1")
    project.append("profiles/slurm/config.yaml", "default-resources: {slurm_partition: urgent}\n")
    output = on_slurm(
        project, "! snakemake --profile slurm train; echo jobs: $(squeue -h -t all -o '%P %T')"
    )
    assert "jobs: urgent FAILED urgent FAILED\n" in output
    # The second job repeats the refusal, and does not try the work again.
    log = (project / "logs/mine/toy/train/sine.unguided.log").read_text()
    assert log.count("has no stored answer") == 1
    assert "has no stored answer" in output


def test_a_type_of_gpu_is_asked_for(project):
    """This Slurm has no GPU, so it refuses the job, and Snakemake shows what it sent."""
    project.experiment(TOY + "resources: {default: {gpu_model: a100}, train: {gpus: 2}}")
    assert "--gpus=a100:2" in on_slurm(project, "! snakemake --profile slurm train --retries 0")


def test_ctrl_c_cancels_the_jobs_and_does_not_wait_for_the_next_query(project):
    project.experiment(TOY)
    project.write("dawdle", "")
    output = on_slurm(
        project,
        f"""
        set -m
        snakemake --profile slurm train --slurm-init-seconds-before-status-checks 9999 &
        {TRAINING}; kill -INT $!
        ! wait $!
        echo state: $(squeue -h -t all -o %T)
        """,
    )
    assert "stopped; the same command resumes" in output
    assert "was killed" not in output
    assert "state: RUNNING" not in output
