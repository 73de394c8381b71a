"""Whole runs that ask through LiteLLM."""

import json
import os
import shutil
import socket
import sys
import urllib.request
from contextlib import suppress

import pandas as pd
import pytest

from support.project import SMALL, lacking, wait_for
from support.providers import KEYS, MODELS, Say, right_and_certain

pytestmark = pytest.mark.slow

GUIDANCE = "say_select/guidance/model"
CONFIG = "config/experiments/mine.yaml"


def with_gpt(project, server, more="budget_usd: 1"):
    project.experiment(SMALL)
    project.append(CONFIG, f"model: {{name: gpt-4o, api_base: '{server.address()}'}}\n{more}\n")


@pytest.mark.optimised
def test_three_providers_that_are_right_and_certain_give_the_intuitive_listener(
    project, here, server
):
    models = [{"name": name, "api_base": server.address(p)} for p, name in MODELS.items()]
    project.experiment(
        f"""
        extends: laptop
        model: {json.dumps(models)}
        budget_usd: 1
        studies: {{say_select: {{arms: {{unguided: null, scripted: null, scrambled: null}}}}}}
        """
    )
    project.run_here()
    assert {seen.provider for seen in server.seen} == set(MODELS)
    summary = pd.read_csv(project / "results/mine/say_select/summary.csv").set_index(
        ["metric", "arm"]
    )
    assert list(summary.loc["intuitive"].index) == [f"model_{name}" for name in MODELS.values()]
    assert (summary.loc["intuitive", "mean"] >= 0.9).all()
    assert (summary.loc["score", "mean"] >= 0.99).all()
    report = (project / "results/mine/report.html").read_text()
    assert "gpt-4o (as served at the configured address)" in report
    assert "<td>5</td><td>5,050</td><td>$0.013</td><td>0%</td>" in report
    for path in filter(os.path.isfile, project.root.rglob("*")):
        assert not any(key.encode() in path.read_bytes() for key in KEYS.values()), path


def test_a_killed_stage_repeats_no_answered_request(project, server):
    with_gpt(project, server, "budget_usd: 1\nconcurrency: 1")
    server.answer = lambda seen: (
        right_and_certain(seen) if len(server.seen) != 3 else Say("3", delay=5)
    )
    job = project.start("guiderail", "stage", "mine", GUIDANCE)
    wait_for(lambda: len(server.seen) == 3)
    job.kill()
    job.communicate()
    project.stage(GUIDANCE)
    asked = [seen.text for seen in server.seen]
    assert len(asked) == 6
    assert asked.count(asked[2]) == 2  # only the one that was in flight


def test_budget_then_replay_in_a_clone_with_no_key_and_no_server(project, server, tmp_path):
    with_gpt(project, server, "budget_usd: 0.005\nconcurrency: 1")
    assert "gpt-4o: 5 calls to make (0 stored)" in project.run("guiderail", "check")
    assert not server.seen
    stopped = project.run("snakemake", "all", fails=True)
    assert "raise it and run again" in stopped
    assert "Traceback" not in stopped
    checked = project.run("guiderail", "check", fails=True)
    assert "3 calls to make (2 stored)" in checked
    assert "budget: $0.0052 of $0.005 spent" in checked
    project.replace(CONFIG, "0.005", "0.05")
    project.run("snakemake", "all")
    assert len(server.seen) == 5

    clone = project.clone(tmp_path / "clone")
    clone.env = dict.fromkeys(KEYS, "")
    server.__exit__()
    clone.run("dvc", "pull")
    for force in (("dvc", "repro", "--force"), ("snakemake", "all", "--forceall")):
        shutil.rmtree(clone / "results/mine/say_select/train")
        shutil.rmtree(clone / "store", ignore_errors=True)
        clone.run(*force)
        assert clone.trained_runs() == 6
        assert clone.tables("mine") == project.tables("mine")
    assert "budget: $0.0130 of $0.05 spent" in clone.run("guiderail", "check")


@pytest.mark.parametrize("embedded", [True, False])
def test_a_replayed_stage_imports_neither_litellm_nor_transformers(finished, server, embedded):
    if not embedded:
        with_gpt(finished, server)
        finished.stage(GUIDANCE)
    shutil.rmtree(finished / "store")
    output = finished.run(
        sys.executable, "-X", "importtime", "-m", "guiderail", "stage", "mine", GUIDANCE
    )
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "guiderail.llm.source" in imported
    assert not imported & {"litellm", "transformers", "torch"}


def test_snakemake_answers_its_jobs_from_the_submitting_host(project, server):
    with_gpt(project, server, "budget_usd: 1\nrelay: true")
    project.run("snakemake", "guidance")
    assert len(server.seen) == 5
    provenance = json.loads((project / f"results/mine/{GUIDANCE}/provenance.json").read_text())
    assert "litellm" not in provenance["packages"]


def test_a_job_with_no_network_and_no_key_is_answered_by_another_host(project, server):
    if os.geteuid() or not shutil.which("unshare"):
        lacking("needs root and unshare")
    with_gpt(project, server, "budget_usd: 1\nrelay: true")
    host = project.start("guiderail", "answer")
    project.env = dict.fromkeys(KEYS, "")
    try:
        log = project.run("unshare", "--net", "guiderail", "stage", "mine", GUIDANCE)
    finally:
        host.terminate()
        host.communicate()
    assert "right for 5 of 5" in log


def test_say_select_runs_against_a_real_server(project, here, small_model):
    """`transformers serve`, with SmolLM2-135M. Whatever it answers is counted and reported."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def healthy():
        assert serving.poll() is None, serving.stdout.read()
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
            return True

    project.env = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    options = ("--host", "127.0.0.1", "--port", str(port), "--dtype", "float32")
    serving = project.start("transformers", "serve", small_model, *options)
    try:
        wait_for(healthy)
        project.experiment(SMALL)
        model = {"name": f"openai/{small_model}", "api_base": f"http://127.0.0.1:{port}/v1"}
        project.append(CONFIG, f"model: {json.dumps(model)}\nconcurrency: 1\n")
        project.run_here()
    finally:
        serving.kill()
        serving.communicate()
    guidance = pd.read_csv(project / "results/mine/say_select/guidance.csv").set_index("arm")
    assert guidance.loc["model", "questions"] == 5
    assert guidance.loc["model", "input_tokens"] > 500
    assert "Example questions: model" in (project / "results/mine/report.html").read_text()
