"""An answer is only ever given out as that of the model that made it."""

import os
import shutil

import pytest

from guiderail.errors import GuiderailError
from guiderail.llm.question import Question
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.transcript import write_transcript
from support.providers import Fail, Providers, Say
from support.reading import bytes_read

ASK, MORE = Question("Say something."), Question("Say more.")


@pytest.fixture
def other():
    with Providers() as providers:
        providers.answer = lambda _: Say("small")
        yield providers


def test_a_second_server_needs_a_revision(client, named, server, other):
    client(named("openai/default", api_base=server.address())).write([ASK])
    for question in (ASK, MORE):
        with pytest.raises(GuiderailError, match=f"`revision`.*`moved_from: .{server.address()}"):
            client(named("openai/default", api_base=other.address())).write([question])
    assert not other.seen
    small = named("openai/default", api_base=other.address(), revision="small")
    assert client(small).write([ASK]) == ["small"]


def test_a_revision_moves_with_its_model_but_is_not_shared_with_another(client, named, server):
    client(named("openai/default", api_base=server.address(), revision="1")).write([ASK])
    moved = {"api_base": "http://127.0.0.1:1/v1", "revision": "1"}
    assert client(named("openai/default", **moved), offline=True).write([ASK]) == ["1"]
    with pytest.raises(GuiderailError, match="`revision` of its own"):
        client(named("openai/default", label="small", **moved), offline=True).write([ASK])


def test_a_server_that_never_answered_has_no_claim(client, named, server, other):
    server.script = [Fail(404)]
    with pytest.raises(GuiderailError, match="unknown to its server"):
        client(named("openai/default", api_base=server.address())).write([ASK])
    assert client(named("openai/default", api_base=other.address())).write([ASK]) == ["small"]


def test_a_stage_stops_at_the_first_answer_of_another_served_model(client, gpt, server, store):
    server.script = [Say("old", served="big"), Say("new", served="small")]
    questions = [ASK, MORE, Question("And more.")]
    with pytest.raises(GuiderailError, match=r"two served models, 'big' and 'small'.*`revision`"):
        client(gpt, concurrency=1).write(questions)
    assert len(server.seen) == 2
    server.answer = lambda _: Say("old", served="big")
    assert client(gpt).write(questions) == ["old"] * 3
    assert Ledger(store.folder, "mine").spent() == pytest.approx(4 * 0.0026)


def test_stored_answers_of_two_served_models_mix_only_if_allowed(client, gpt, server, tmp_path):
    server.script = [Say("old", served="big"), Say("new", served="small")]
    earlier = client(gpt)
    earlier.write([ASK])
    earlier.save_transcript(tmp_path / "out/seed_0/transcript.jsonl")
    later = client(gpt)
    later.write([MORE])
    with pytest.raises(GuiderailError, match="two served models"):
        client(gpt).write([ASK, MORE])
    with pytest.raises(GuiderailError, match="two served models"):
        later.source.review_stage(tmp_path / "out")
    assert client(gpt, mixed_models=True).write([ASK, MORE]) == ["old", "new"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text("{}")
    (tmp_path / "model/model.safetensors").write_bytes(b"first")
    return tmp_path / "model"


def change(folder, content):
    """In place, with the size and the time that it had."""
    path = folder / "model.safetensors"
    before = path.stat()
    path.write_bytes(content)
    while path.stat().st_ctime_ns == before.st_ctime_ns or (
        path.stat().st_mtime_ns != before.st_mtime_ns
    ):
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def answered(model, results):
    reply = Reply(method="text", answered_by=model.id, input_tokens=1, text="stored")
    record = Record(request=Request.of(model, ASK), reply=reply)
    write_transcript(results / "mine/study/guidance/model/transcript.jsonl", [record])


@pytest.mark.parametrize("names_weights", [True, False], ids=["new answers", "answers of 0.1"])
def test_a_folders_answers_last_as_long_as_its_weights(
    client, named, folder, store, tmp_path, names_weights
):
    def job():
        return client(named(str(folder)), offline=True)

    model = job().source.model if names_weights else named(str(folder))
    answered(model, tmp_path / "results")
    assert job().write([ASK]) == ["stored"]
    assert job().source.model.identity == model.identity
    change(folder, b"other")
    with pytest.raises(GuiderailError, match="no stored answer"):
        job().write([ASK])
    change(folder, b"first")
    (folder / "README.md").write_text("Notes change no answer.")
    assert job().write([ASK]) == ["stored"]
    for absent in (store.folder, folder):  # as in a clone
        shutil.rmtree(absent)
        assert job().write([ASK]) == ["stored"]


def test_unchanged_weights_are_read_once(client, named, folder):
    (folder / "model.safetensors").write_bytes(bytes(1_000_000))
    first, second = (bytes_read(lambda: client(named(str(folder)))) for _ in range(2))
    assert first > 1_000_000 > 10 * second
