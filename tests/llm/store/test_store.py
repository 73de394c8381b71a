import dataclasses
import sys

import pytest
from pydantic import BaseModel

from guiderail.errors import GuiderailError
from guiderail.llm.question import Question
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.transcript import read_transcript
from support.providers import Providers, Say

ASK = Question("Say something.")
PICK = Question("Which?", ("0", "1"))
CALL_USD = 0.0026  # 1,000 tokens in and 10 out, at gpt-4o's price


def numbered(count):
    return [Question(f"Number {n}?") for n in range(count)]


def test_any_one_field_of_a_request_is_a_miss(named):
    class Shape(BaseModel):
        x: int

    gpt = named("gpt-4o")
    of_model = {
        "revision": "2",
        "temperature": 0.5,
        "thinking_tokens": 9,
        "logprobs": False,
        "dtype": "float16",
        "options": {"seed": 1},
        "id": "openai/gpt-4.1",
        "api_base": "http://127.0.0.1:1",
    }
    of_question = {
        "text": "Eh?",
        "choices": ("1", "0"),
        "lead": "I",
        "system": "S",
        "images": (b"1",),
    }
    base = Request.of(gpt, PICK)
    requests = [
        base,
        *(Request.of(named("gpt-4o", **{key: value}), PICK) for key, value in of_model.items()),
        *(Request.of(gpt, dataclasses.replace(PICK, **{k: v})) for k, v in of_question.items()),
        Request.of(gpt, ASK),
        Request.of(gpt, dataclasses.replace(ASK, max_tokens=9)),
        Request.of(gpt, ASK, json_schema=Shape.model_json_schema()),
        base.model_copy(update={"version": 2}),
        base.model_copy(update={"earlier": ("3", "no")}),
    ]
    assert len({request.key for request in requests}) == len(requests)


def test_stored_answers_keep_their_key_and_their_meaning(named):
    """A change here would make every user pay again."""
    request = Request.of(named("gpt-4o"), PICK)
    assert request.key == "4c2bb68d26593fb1dcb954ca1899b7fdebcaa3a92a45464a21077efdb14f6270"
    line = (
        '{"format": 1, "key": "4c2bb68d26593fb1dcb954ca1899b7fdebcaa3a92a45464a21077efdb14f627'
        '0", "request": {"version": 1, "model": {"id": "openai/gpt-4o"}, "text": "Which?", "ch'
        'oices": ["0", "1"]}, "reply": {"method": "stated", "answered_by": "gpt-4o", "input_to'
        'kens": 9, "text": "1"}, "checksum": "4b0d943dbbd78589358680fd918457e73663f84a66590b74'
        'f37eba17fc8d8665"}'
    )
    record = Record.from_line(line.encode())
    assert (record.request, record.reply.text) == (request, "1")
    with pytest.raises(GuiderailError, match="newer guiderail"):
        Record.from_line(line.replace('"format": 1', '"format": 2').encode())


def test_another_key_or_price_or_a_server_that_moved_is_a_hit(
    client, named, gpt, server, monkeypatch
):
    client(gpt).write([ASK])
    monkeypatch.setenv("OPENAI_API_KEY", "another-key")
    with Providers() as other:
        price = {"input": 1, "output": 1}
        moved = named("gpt-4o", api_base=other.address(), moved_from=gpt.api_base, price=price)
        assert client(moved).write([ASK]) == ["1"]
        assert not other.seen


def test_offline_replays_and_names_a_miss(client, gpt, server):
    client(gpt).write([ASK])
    model = client(gpt, offline=True)
    assert model.write([ASK]) == ["1"]
    with pytest.raises(GuiderailError, match="1 of 2 questions; the first is 'Something new'"):
        model.write([ASK, Question("Something new")])
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    "damage", [lambda b: b[:50], lambda b: b.replace(b'"1"', b'"2"'), lambda b: b"[]"]
)
def test_a_damaged_answer_is_reported_and_alone_asked_again(
    client, gpt, server, store, caplog, damage
):
    questions = numbered(3)
    client(gpt).write(questions)
    path = store.path(Request.of(gpt, questions[1]).key)
    path.write_bytes(damage(path.read_bytes()))
    assert client(gpt).write(questions) == ["1"] * 3
    assert f"{path} is damaged" in caplog.text
    assert len(server.seen) == 4


def test_a_damaged_line_leaves_the_rest_of_a_transcript(gpt, tmp_path, caplog):
    reply = Reply(method="text", answered_by="x", input_tokens=1)
    lines = [Record(request=Request.of(gpt, q), reply=reply).to_line() for q in numbered(3)]
    (tmp_path / "t").write_bytes(
        (lines[0] + lines[1][:40]).encode() + b"\xff\n" + lines[2].encode()
    )
    assert [r.request.text for r in read_transcript(tmp_path / "t")] == ["Number 0?", "Number 2?"]
    assert "line 2 is damaged" in caplog.text


def test_the_budget_stops_a_run_and_raising_it_carries_on(client, gpt, server, store):
    for _ in range(2):  # a rerun gets no new allowance
        with pytest.raises(
            GuiderailError, match=r"has spent \$0.0078 of its `budget_usd` of \$0.006"
        ):
            client(gpt, budget_usd=0.006, concurrency=1).write(numbered(5))
        assert len(server.seen) == 3
    assert client(gpt, budget_usd=0.006).write(numbered(3)) == ["1"] * 3  # replay is free
    assert client(gpt, budget_usd=1).write(numbered(5)) == ["1"] * 5
    assert len(server.seen) == 5
    assert Ledger(store.folder, "mine").spent() == pytest.approx(5 * CALL_USD)
    assert Ledger(store.folder, "another").spent() == 0


def test_a_torn_ledger_is_mended_from_the_answers(client, gpt, server, store):
    client(gpt).write(numbered(3))
    (path,) = (store.folder / "spend").iterdir()
    path.write_bytes(path.read_bytes()[:-3])
    client(gpt).write(numbered(3))
    assert Ledger(store.folder, "mine").spent() == pytest.approx(3 * CALL_USD)


@pytest.mark.parametrize("content", [None, b"", b"not a database" * 100])
def test_a_ledgers_index_is_made_again(store, content):
    Ledger(store.folder, "mine").add({"a" * 64: 1.0, "b" * 64: 2.0})
    (index,) = store.folder.rglob("*.sqlite")
    index.unlink() if content is None else index.write_bytes(content)
    ledger = Ledger(store.folder, "mine")
    ledger.add({"b" * 64: 2.0, "c" * 64: 4.0})
    assert ledger.spent() == Ledger(store.folder, "mine").spent() == 7


def test_deleting_a_ledger_starts_the_count_again(store):
    ledger = Ledger(store.folder, "mine")
    ledger.add({"a" * 64: 1.0})
    (store.folder / "spend/mine.v1.txt").unlink()
    ledger.add({"b" * 64: 2.0, "c" * 64: 4.0})
    assert ledger.spent() == 6


def test_a_key_that_a_server_echoes_is_not_stored(client, gpt, server):
    server.answer = lambda seen: Say(f"Your key is {seen.key}")
    assert client(gpt).write([ASK]) == ["Your key is [OPENAI_API_KEY]"]


JOB = """
import os, random, sys
from pathlib import Path
from guiderail.llm.config import *
from guiderail.llm.hosted.model import Hosted
from guiderail.llm.client import Client
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.question import Question
from guiderail.llm.record import Request
from guiderail.llm.source import Source
from guiderail.llm.store.answers import Store

model = ModelConfig(name="openai/x", api_base=sys.argv[1], price=Price(input=2.5, output=10))
Hosted(model, Asking(), "none").answer(Request.of(model, Question("Load.")), lambda _: None)

def start(job, budget):
    if os.fork() == 0:
        asking = Asking(budget_usd=budget, concurrency=2)
        source = Source(model, asking, Store(Path("store")), Ledger(Path("store"), "mine"))
        texts = [f"Shared {n}" for n in range(20)] + [f"Own {job} {n}" for n in range(5)]
        random.Random(job).shuffle(texts)
        try:
            os._exit(Client(source, Path(f"j{job}")).write(list(map(Question, texts))) != texts)
        finally:
            os._exit(2)

for budget in (0.025, 1):
    Path("budget").write_text(str(budget))
    for job in range(8):
        start(job, budget)
    print(budget, "exits", sorted(os.waitstatus_to_exitcode(os.wait()[1]) for _ in range(8)))
"""


@pytest.mark.slow
def test_eight_processes_share_one_store_and_one_budget(project, server):
    budgets = []

    def echo(seen):
        budgets.append((project / "budget").read_text())
        return Say(seen.body["messages"][0]["content"], delay=0.05)

    server.script, server.answer = [Say("Loaded.")], echo
    output = project.run(sys.executable, "-c", JOB, server.address())
    assert f"0.025 exits {[2] * 8}" in output
    assert 10 <= budgets.count("0.025") < 10 + 8 * 2  # only calls in flight overshoot
    assert f"1 exits {[0] * 8}" in output
    assert len(budgets) == len(list((project / "store/answers").rglob("*.json"))) == 60
    assert Ledger(project / "store", "mine").spent() == pytest.approx(60 * CALL_USD)
