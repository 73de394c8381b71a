"""What a project does with the answers that it has. Stages run in this process."""

import json
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest
from typer.testing import CliRunner

from guiderail.cli import app
from guiderail.errors import GuiderailError
from guiderail.llm import relay
from guiderail.llm.hosted.calls import in_background
from guiderail.llm.question import Question
from guiderail.llm.record import Request
from guiderail.llm.store.answers import Store
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.transcript import records_under, usage
from guiderail.pipeline import answering
from guiderail.pipeline.cache.receipts import survey
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.pipeline.schedulers import dvc_file
from guiderail.pipeline.upgrade import upgrade_project
from support.project import ROOT, lacking, run_stage, wait_for
from support.providers import Fail, Providers, Say, right_and_certain
from support.reading import bytes_read

GUIDANCE = "say_select/guidance/model"
NOWHERE = "http://127.0.0.1:1/v1"
RELEASED = Path(os.environ.get("GUIDERAIL_RELEASED", ROOT.parent / "shared/released")).resolve()


@pytest.fixture(autouse=True)
def _own_signals(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes an experiment of Say-Select in a bare project, and loads it."""
    for part in ("config/studies", "prompts/say_select"):
        shutil.copytree(ROOT / part, tmp_path / part)
    (tmp_path / "config/experiments").mkdir()
    (tmp_path / "config/config.yaml").write_text("experiment: mine")
    monkeypatch.chdir(tmp_path)

    def write(model, name="mine", **keys):
        experiment = {"model": model, "studies": {"say_select": {}}} | keys
        Path(f"config/experiments/{name}.yaml").write_text(json.dumps(experiment))
        return load_experiment(name)

    return write


def served(address, **keys):
    return {"name": "openai/default", "api_base": address} | keys


def guide(plan):
    run_stage(plan, plan.nodes[GUIDANCE])
    return plan


def command(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def test_two_servers_with_one_name_need_revisions(load):
    big, small = served(NOWHERE, label="big"), served("http://127.0.0.1:2/v1", label="small")
    for same in ({}, {"revision": "1"}):
        with pytest.raises(GuiderailError, match=r"line 1: model: 'small' .* of 'big'.*`revision`"):
            load([big | same, small | same])
    assert load([big, small | {"revision": "small"}])


def test_another_address_is_refused_though_the_stage_is_done(load, server):
    dvc_file.refresh(guide(make_plan(load(served(server.address())))))
    for name in ("mine", "another"):
        with pytest.raises(GuiderailError, match="`revision`"):
            load(served(NOWHERE), name)
        shutil.rmtree("store")  # as in a clone
    moved = load(served(NOWHERE, moved_from=server.address()))
    assert survey(make_plan(moved))[GUIDANCE].done


def test_ask_reaches_each_server_and_ties_no_name_to_it(load, server):
    ask = ("ask", "Hi", "--model", "openai/default", "--api-base")
    with Providers() as other:
        other.answer = lambda _: Say("small")
        assert command(*ask, server.address()) == "1\n"
        assert command(*ask, other.address()) == "small\n"
    assert load(served(NOWHERE))


def test_changed_weights_change_the_recipe(load):
    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    recipes = []
    for content in ("first", "second"):
        Path("model/model.safetensors").write_text(content)
        recipes.append(make_plan(load("./model")).nodes[GUIDANCE].recipe.model)
    assert recipes[0] != recipes[1]


@pytest.mark.released
def test_a_released_projects_answers_replay_and_stay_with_their_server(tmp_path, monkeypatch):
    for released in sorted(RELEASED.glob("*/project")) or lacking(f"needs {RELEASED}"):
        monkeypatch.chdir(shutil.copytree(released, tmp_path / released.parent.name))
        config = Path("config/experiments/mine.yaml")
        config.write_text(config.read_text() + "offline: true\n")
        upgrade_project()
        experiment = load_experiment("mine")
        nodes = make_plan(experiment).nodes.values()
        model = next(node.model for node in nodes if node.model)
        records = records_under([Path("results")])
        assert {json.dumps(r.request.model) for r in records} == {json.dumps(model.identity)}
        questions = [Question(r.request.text, r.request.choices, r.request.lead) for r in records]
        with answering.asking_under(experiment, model) as client:
            scores = client.choose(questions)
        assert [s.probabilities for s in scores] == [r.reply.probabilities for r in records]
        if not model.api_base:
            continue
        config.write_text(config.read_text().replace(model.api_base, NOWHERE))
        with pytest.raises(GuiderailError, match=f'`moved_from: "{model.api_base}"`'):
            load_experiment("mine")


def stored_run(name, transcript, *, finished):
    folder = Path("store/runs", name)
    (folder / ("out" if finished else "checkpoints")).mkdir(parents=True)
    for file in ("journal.jsonl", *["out/transcript.jsonl"] * finished):
        (folder / file).write_bytes(transcript)
    (folder / ("finished.json" if finished else "checkpoints/1")).write_text("{}")
    return folder


def test_unusable_answers_stop_a_stage_until_they_are_asked_again(load, server):
    model = served(server.address(), price={"input": 2.5, "output": 10})
    server.answer = lambda seen: right_and_certain(seen) if "said 1" in seen.text else Say("")
    mine = make_plan(load(model, budget_usd=1))
    with pytest.raises(GuiderailError, match=r"4 of 5 answers .*`guiderail ask-again mine`"):
        guide(mine)
    assert not survey(mine)[GUIDANCE].done
    weak = guide(make_plan(load(model, "weak", budget_usd=1, max_unusable=1)))
    old = (weak.results / GUIDANCE / "transcript.jsonl").read_bytes()
    runs = [stored_run(str(done), old, finished=done) for done in (True, False)]
    sound = stored_run("sound", old.splitlines(keepends=True)[0], finished=True)
    assert len(server.seen) == 9

    server.answer = right_and_certain
    printed = command("ask-again")
    assert "4 questions; 1 finished stage and 2 runs" in printed
    assert f"weak/{GUIDANCE}" in printed
    assert not survey(weak)[GUIDANCE].done
    assert not [path for run in runs for path in run.iterdir() if path.name != "lock"]
    assert (sound / "finished.json").exists()
    for plan in (mine, weak):
        assert usage(records_under([guide(plan).results])).calls == 5
        assert Ledger(Path("store"), plan.experiment).spent() == pytest.approx(13 * 0.0026)
    assert len(server.seen) == 13
    assert "no unusable answers" in command("ask-again")


def test_discarded_answers_never_come_back_from_a_transcript(load, server):
    server.answer = lambda _: Say("")
    plan = guide(make_plan(load(served(server.address()), max_unusable=1, concurrency=1)))
    shutil.copytree("results/mine", "results/copy")
    shutil.rmtree("store")
    server.answer = lambda _: Fail(404)
    with pytest.raises(GuiderailError, match="unknown to its server"):
        command("ask-again")
    shutil.rmtree("store")
    server.answer = right_and_certain
    assert usage(records_under([guide(plan).results])).unusable_share == 0


def test_check_does_not_read_other_experiments_transcripts(load, server):
    plan = guide(make_plan(load(served(server.address()), "other")))
    transcript = plan.results / GUIDANCE / "transcript.jsonl"
    transcript.write_bytes(transcript.read_bytes() + (b" " * 1000 + b"\n") * 20_000)
    shutil.rmtree("store/answers")
    load(served(server.address()))
    assert "0 calls to make (5 stored)" in command("check")
    assert bytes_read(command, "check") < transcript.stat().st_size


@pytest.mark.parametrize("who_stops", ["job", "host"])
def test_a_relayed_question_is_not_sent_again_once_either_side_stops(
    load, server, monkeypatch, who_stops
):
    monkeypatch.setattr(relay, "POLL_SECONDS", 0.01)
    plan = make_plan(load(served(server.address()), relay=True, concurrency=1))
    folder, stop, release = Path("store/relay/mine"), threading.Event(), threading.Event()
    folder.mkdir(parents=True)
    requests = [Request.of(plan.nodes[GUIDANCE].model, Question(text)) for text in "abc"]
    for request in requests:
        (folder / f"{request.key}.question").write_text(request.model_dump_json())
    server.answer = lambda _: release.wait() and Say("in flight", delay=0.3)
    host = in_background(lambda: answering.answer_jobs(plan, stop))
    wait_for(lambda: server.seen)
    for path in folder.glob("*.question") if who_stops == "job" else ():
        path.unlink()
    release.set()
    if who_stops == "job":
        wait_for(lambda: _any(requests))
        stop.wait(0.3)  # time enough to send the next
    stop.set()
    host.result()
    assert (len(server.seen), _any(requests)) == (1, True)


def _any(requests):
    return any(map(Store(Path("store")).get, requests))
