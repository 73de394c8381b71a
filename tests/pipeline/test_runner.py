import json
import os
import shutil
import signal
from importlib.util import find_spec

import pytest

from guiderail.pipeline.arithmetic import THREAD_VARIABLES
from support.project import SMALL, lacking, wait_for

pytestmark = pytest.mark.slow

TOY = "studies: {toy: {seeds: 1, chunks: 8, arms: {unguided: {guide: none}}}}"


def outputs(project, id):
    return json.loads((project / f"results/mine/{id}/receipt.json").read_text())["outputs"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_killed_training_resumes_to_the_bytes_of_an_unbroken_run(project, tmp_path, how):
    id = "say_select/train/unguided"
    project.experiment("{extends: smoke, studies: {say_select: {seeds: 2, episodes: 40050}}}")
    unbroken = project.copy(tmp_path / "unbroken")
    unbroken.stage(id)
    job = project.start("guiderail", "stage", "mine", id)
    wait_for(lambda: project.trained_runs() == 1 and checkpoints(project))
    job.send_signal(how)
    job.communicate()
    assert job.returncode
    assert not (project / f"results/mine/{id}/receipt.json").exists()
    log = project.stage(id)
    assert "seed 0: finished earlier" in log
    assert "seed 1: resuming" in log
    assert outputs(project, id) == outputs(unbroken, id)


def checkpoints(project):
    runs = (
        run for run in (project / "store/runs").iterdir() if not (run / "finished.json").exists()
    )
    return [run for run in runs if (run / "checkpoints/latest.safetensors").exists()]


def test_weights_and_scores_are_the_same_on_one_core_as_on_two(project, small_model, monkeypatch):
    for name in (*THREAD_VARIABLES, "MKL_CBWR"):
        monkeypatch.delenv(name)
    cores = sorted(os.sched_getaffinity(0)) if shutil.which("taskset") else []
    if len(cores) < 2:
        lacking("needs taskset and two cores")
    project.experiment(
        "{extends: smoke, studies: {toy: {seeds: 1, arms: {unguided: {guide: none}}}}}"
    )
    ids = ("toy/train/sine.unguided", "say_select/guidance/model")
    seen = []
    for allowed in (cores[:1], cores[:2]):
        for id in ids:
            project.run(
                "taskset", "-c", ",".join(map(str, allowed)), "guiderail", "stage", "mine", id
            )
        seen.append([outputs(project, id) for id in ids])
        shutil.rmtree(project / "store")
        shutil.rmtree(project / "results/mine")
    assert seen[0] == seen[1]


def test_a_gpu_that_is_asked_for_and_missing_is_named(project):
    project.experiment(TOY + "\nresources: {train: {gpus: 1}}")
    project.env = {"CUDA_VISIBLE_DEVICES": ""}
    assert "and JAX finds none" in project.stage("toy/train/sine.unguided", fails=True)
    assert ("without the extra" in project.run("guiderail", "check")) != bool(
        find_spec("jax_plugins")
    )


def test_a_damaged_finished_run_is_trained_again(project):
    id = "toy/train/sine.unguided"
    project.experiment(TOY)
    project.stage(id)
    before = outputs(project, id)
    next((project / "store/runs").glob("*/out/w.safetensors")).write_bytes(b"torn")
    assert "is damaged, so it is trained again" in project.stage(id)
    assert outputs(project, id) == before


def test_a_stage_leaves_a_log_events_and_provenance(finished_once):
    assert "100%" in (finished_once / "logs/mine/say_select/train/model.log").read_text()
    assert list((finished_once / "logs/mine/tensorboard/say_select/train/model/seed_2").iterdir())
    folder = finished_once / "results/mine/say_select"
    run = json.loads((folder / "train/model/provenance.json").read_text())["runs"]["2"]
    assert run["settings"]["seeds"] == [2]
    assert run["settings"]["learner"]["lr"] == 0.02
    assert {"jax", "jaxlib"} <= run["packages"].keys()
    assert run["cpu_seconds"] > 0
    asked = json.loads((folder / "guidance/model/provenance.json").read_text())
    assert len(asked["model"]["revision"]) == 40
    assert "transformers" in asked["packages"]
    for receipt in folder.rglob("receipt.json"):
        assert str(finished_once.root) not in receipt.read_text()


def test_one_job_at_a_time_holds_an_embedded_model(project, small_model):
    from guiderail.llm.embedded.weights import sole_user

    project.experiment(SMALL)
    log = project / "logs/mine/say_select/guidance/model.log"
    with sole_user():
        job = project.start("guiderail", "stage", "mine", "say_select/guidance/model")
        wait_for(lambda: log.exists() and "waiting for another job" in log.read_text())
        assert "loading" not in log.read_text()
    assert "loading" in job.communicate()[0]
    assert job.returncode == 0


def test_seeds_per_job_changes_no_table_and_trains_nothing_again(finished):
    before = finished.tables("mine")
    finished.append("config/experiments/mine.yaml", "    seeds_per_job: 2\n")
    assert "train/model.seed2" in finished.snakemake("say_select")
    assert finished.trained_runs() == 6
    after = finished.tables("mine")
    assert {name: after[name] for name in before} == before


def test_another_packages_study_runs_with_tasks_conditions_and_a_model_asked_in_training(
    project, server, tmp_path
):
    project.experiment(
        f"""
        model: {{name: openai/mine, api_base: "{server.address()}"}}
        studies:
          toy:
            seeds: 3
            tasks: [sine, cosine]
            arms: {{unguided: {{guide: none}}, model: {{guide: model}}}}
        """
    )
    assert "2 stages will make as they go" in project.run("guiderail", "check")
    project.write("dawdle", "")
    job = project.start("guiderail", "stage", "mine", "toy/train/sine.model")
    wait_for(lambda: len(server.seen) == 4)
    job.terminate()
    job.communicate()
    (project / "dawdle").unlink()
    project.run("snakemake", "all")
    assert len(server.seen) == 6  # each distinct question once
    transcript = project / "results/mine/toy/train/sine.model/seed_0/transcript.jsonl"
    assert len(transcript.read_text().splitlines()) == 6  # with those from before the kill
    verdicts = (project / "results/mine/toy/verdicts.csv").read_text().splitlines()
    assert [row.split(",")[1:4:2] for row in verdicts[1:]] == [
        [task, help] for task in ("sine", "cosine") for help in ("help_on", "help_off")
    ]
    assert "There is no scrambled control" in (project / "results/mine/report.html").read_text()
    assert project.run("guiderail", "toy", "greet", "you") == "hello, you\n"
    project.append("config/experiments/mine.yaml", "    lacks: a simulator")
    assert "problem: a simulator is not installed" in project.run("guiderail", "check", fails=True)


def test_snakemake_starts_as_many_gpu_stages_as_there_are_gpus(project):
    """The GPUs are only named, so the stages fail once they have started."""
    toy = TOY.replace("chunks: 8", "tasks: [a, b]")
    project.experiment(toy + "\nresources: {train: {gpus: 1}}")
    for names, together in (("70", False), ("70,71", True)):
        project.env = {"CUDA_VISIBLE_DEVICES": names}
        project.run("snakemake", "train", "--cores", "2", fails=True)
        log = max((project / ".snakemake/log").glob("*.snakemake.log"))
        assert ("Execute 2 jobs" in log.read_text()) == together
