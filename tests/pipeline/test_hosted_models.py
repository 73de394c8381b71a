"""Whole runs that ask through LiteLLM."""

import json
import os
import shutil
import signal
import socket
import sys
import urllib.request
from contextlib import chdir, suppress

import pandas as pd
import pytest
from typer.testing import CliRunner

from guiderail.cli import app
from support.project import SMALL, lacking, wait_for
from support.providers import KEYS, MODELS, Say, right_and_certain

pytestmark = pytest.mark.slow

GUIDANCE = "say_select/guidance/model"
CONFIG = "config/experiments/mine.yaml"


def with_gpt(project, server, more="budget_usd: 1"):
    project.experiment(SMALL)
    project.append(CONFIG, f"model: {{name: gpt-4o, api_base: '{server.address()}'}}\n{more}\n")


def check(project, *, fails=False):
    with chdir(project.root):
        result = CliRunner().invoke(app, ["check"], catch_exceptions=False)
    assert bool(result.exit_code) == fails
    return result.stdout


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
        studies:
          say_select:
            seeds: 3
            arms: {{unguided: null, scripted: null, blind: null, scrambled: null}}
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
    cells = {"Calls": "5", "Tokens": "5,050", "Cost": "$0.013", "Unusable": "0%"}
    assert "".join(f'<td data-label="{name}">{cell}</td>' for name, cell in cells.items()) in report
    for path in filter(os.path.isfile, project.root.rglob("*")):
        assert not any(key.encode() in path.read_bytes() for key in KEYS.values()), path


def test_a_killed_stage_repeats_no_answered_request(project, here, server):
    with_gpt(project, server, "budget_usd: 1\nconcurrency: 1")
    server.answer = lambda seen: (
        right_and_certain(seen) if len(server.seen) != 3 else Say("3", delay=5)
    )
    job = project.start("guiderail", "stage", "mine", GUIDANCE)
    wait_for(lambda: len(server.seen) == 3)
    job.kill()
    job.communicate()
    project.run_here(GUIDANCE)
    asked = [seen.text for seen in server.seen]
    assert len(asked) == 6
    assert asked.count(asked[2]) == 2  # only the one that was in flight


def test_ctrl_c_ends_a_process_whose_server_hangs(project, server):
    server.script = [Say("late", trickle=60)]
    asking = project.start(
        "guiderail", "ask", "Hi", "--model", "gpt-4o", "--api-base", server.address()
    )
    wait_for(lambda: server.seen)
    asking.send_signal(signal.SIGINT)
    assert "Traceback" not in asking.communicate()[0]
    assert (len(server.seen), list(project.root.glob("store/answers/*/*"))) == (1, [])


def test_both_schedulers_run_a_stage_again_once_its_answers_were_asked_again(
    project, here, server, monkeypatch
):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with_gpt(project, server, "budget_usd: 1\nmax_unusable: 1")
    server.answer = lambda _: Say("")
    project.run_here(GUIDANCE)
    CliRunner().invoke(app, ["plan", "--record"], catch_exceptions=False)
    assert GUIDANCE in (project / "dvc.lock").read_text()
    server.answer = right_and_certain
    CliRunner().invoke(app, ["ask-again"], catch_exceptions=False)
    assert "guidance/model" in project.snakemake("guidance", "-n")
    assert "right for 5 of 5" in project.run("dvc", "repro", "--single-item", GUIDANCE)
    assert len(server.seen) == 15


def test_budget_then_replay_in_a_clone_with_no_key_and_no_server(
    project, here, server, tmp_path, monkeypatch
):
    with_gpt(project, server, "budget_usd: 0.005\nconcurrency: 1")
    assert "gpt-4o: 5 calls to make (0 stored)" in check(project)
    assert not server.seen
    stopped = project.run("snakemake", "all", fails=True)
    assert "raise it and run again" in stopped
    assert "Traceback" not in stopped
    checked = check(project, fails=True)
    assert "3 calls to make (2 stored)" in checked
    assert "budget: $0.0052 of $0.005 spent" in checked
    project.replace(CONFIG, "0.005", "0.05")
    project.run_here()
    CliRunner().invoke(app, ["plan", "--record"], catch_exceptions=False)
    assert len(server.seen) == 5

    clone = project.clone(tmp_path / "clone")
    for variable in KEYS:
        monkeypatch.delenv(variable)
    monkeypatch.chdir(clone.root)
    server.__exit__()
    clone.run("dvc", "pull")
    for force in (
        ("dvc", "repro", "--force", "--single-item", GUIDANCE),
        ("snakemake", f"results/mine/{GUIDANCE}/receipt.json", "--forceall"),
    ):
        shutil.rmtree(clone / "results/mine/say_select/train")
        shutil.rmtree(clone / "store", ignore_errors=True)
        shutil.rmtree(clone / "logs", ignore_errors=True)
        clone.run(*force)
        assert "right for 5 of 5" in (clone / f"logs/mine/{GUIDANCE}.log").read_text()
        clone.run_here()
        assert clone.trained_runs() == 6
        assert clone.tables("mine") == project.tables("mine")
    assert "budget: $0.0130 of $0.05 spent" in check(clone)


@pytest.mark.parametrize("embedded", [True, False])
def test_a_replayed_stage_imports_neither_litellm_nor_transformers(finished, server, embedded):
    if not embedded:
        with_gpt(finished, server)
        with chdir(finished.root):
            finished.run_here(GUIDANCE)
    shutil.rmtree(finished / "store")
    output = finished.run(
        sys.executable, "-X", "importtime", "-m", "guiderail", "stage", "mine", GUIDANCE
    )
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "guiderail.llm.source" in imported
    assert not imported & {"litellm", "transformers", "torch"}


def test_snakemake_answers_its_jobs_from_the_submitting_host(project, server):
    with_gpt(project, server, "budget_usd: 1\nrelay: true")
    project.run("snakemake", f"results/mine/{GUIDANCE}/receipt.json")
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
    assert "What the model was asked" in (project / "results/mine/report.html").read_text()
