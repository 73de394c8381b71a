"""Today's hosted models, through the real LiteLLM and its table, against mock servers."""

import json
from datetime import date

import pytest
import yaml

from guiderail.errors import GuiderailError
from guiderail.llm import config
from guiderail.llm.config import FREE, Asking, refusal
from guiderail.llm.hosted.model import litellm  # as set up not to fetch its table
from guiderail.llm.question import Question
from guiderail.llm.record import Reply, Request
from guiderail.llm.transcript import answer_in_words
from support.project import ROOT
from support.providers import Fail, Raw, Say, openai_reply

PICK = Question("Which?", ("up", "down"))
CATALOG = yaml.safe_load((ROOT / "config/models.yaml").read_text())
CURRENT = [name for name, keys in CATALOG.items() if keys.keys() == {"id", "vision"}]


@pytest.fixture
def own(named, server):
    return named("openai/mine", api_base=server.address())


@pytest.fixture(autouse=True)
def _one_day(monkeypatch):
    monkeypatch.setattr(config, "date", type("Day", (), {"today": lambda: date(2026, 12, 29)}))


@pytest.mark.parametrize("name", CURRENT)
def test_a_current_model_works_by_its_name_alone(client, named, server, name):
    provider = named(name).provider
    server.answer = lambda _: Say("B")
    model = client(named(name, api_base=server.address(provider)), budget_usd=1)
    assert model.choose([PICK])[0].probabilities == (0, 1)
    (record,) = model.records()
    costs = litellm.cost_per_token(named(name).id, prompt_tokens=1000, completion_tokens=10)
    assert record.reply.usd == pytest.approx(sum(costs))
    assert (len(server.seen), answer_in_words(record), named(name).retirement) == (1, "down", None)
    assert "4112" in json.dumps(server.seen[0].body)  # room to think


def test_any_name_in_litellms_table_has_a_price_and_ones_own_server_has_none(named, own):
    assert refusal(named("mistral/mistral-large-latest"), Asking(budget_usd=1)) is None
    assert "has no price" in refusal(named("mistral/no-such"), Asking(budget_usd=1))[1]
    assert named("openai/gpt-5.2", api_base=own.api_base).list_price == FREE


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("o3", "was retired on 2026-12-11"),
        ("gpt-4o", "will be retired on 2027-01-14"),
        ("claude-3-haiku-20240307", "is not in LiteLLM's table"),
    ],
)
def test_check_warns_of_a_retired_model(here, name, warning):
    here.experiment(f"{{extends: smoke, model: {name}, budget_usd: 1}}")
    assert here.command("check").count(f"'{name}' {warning}") == 1


def test_only_the_default_temperature_gives_way(client, named, own, server):
    def picky(seen):
        refused = Fail(400, "Unsupported value: 'temperature' does not support this value")
        return refused if "temperature" in seen.body else Say("A")

    server.answer, model = picky, client(own)
    assert model.write([Question("One")]) == model.write([Question("Two")]) == ["A"]
    assert len(server.seen) == 3
    with pytest.raises(GuiderailError, match=r"does not take a `temperature` of 0\.7"):
        client(own.model_copy(update={"temperature": 0.7})).write([Question("Three")])


def test_a_model_that_thinks_unasked_is_cut_off_only_once(client, own, server):
    def thinker(seen):
        roomy = seen.body["max_tokens"] > 100
        return Say("<think>Hm.</think>B") if roomy else Say("<think>Hm", "truncated")

    server.answer = thinker
    model = client(own.model_copy(update={"context_tokens": 2048}), concurrency=1)
    scores = model.choose([Question(f"Which, {n}?", PICK.choices) for n in range(3)])
    assert [one.probabilities for one in scores] == [(0, 1)] * 3
    assert [record.reply.input_tokens for record in model.records()] == [2000, 1000, 1000]
    assert max(seen.body["max_tokens"] for seen in server.seen) < 2048


@pytest.mark.parametrize(
    "message",
    [
        "top_logprobs must be less than or equal to 5",
        "Requested sample logprobs of 20, which is greater than max allowed: 5",
        "Range of top_logprobs should be [0, 5]",
    ],
)
def test_a_limit_on_log_probabilities_is_kept_to(client, own, server, message):
    chances = Say("B", chances={"B": 0.75, "A": 0.25})
    server.answer = lambda seen: chances if seen.body["top_logprobs"] == 5 else Fail(400, message)
    assert client(own).choose([PICK])[0].probabilities == pytest.approx((0.25, 0.75))


def test_a_null_log_probability_is_no_chance(client, own, server):
    reply = openai_reply(Say("B", chances={"B": 0.9, "A": 0.1}), {"logprobs": True, "model": "m"})
    reply["choices"][0]["logprobs"]["content"][1]["top_logprobs"][1]["logprob"] = None
    server.script = [Raw(json.dumps(reply).encode())]
    assert client(own).choose([PICK])[0].probabilities == (0, 1)


def test_ask_takes_a_temperature_and_a_price_and_says_if_an_answer_is_unusable(here, own, server):
    server.script = [Say("B. down"), Say("Sideways")]
    ask = (
        "ask",
        "--model",
        own.name,
        "--api-base",
        own.api_base,
        "--choice",
        "up",
        "--choice",
        "down",
    )
    said = here.command(*ask, "--temperature", "0.5", "--price", "2,100", "Which?")
    assert said.startswith("down\n")
    assert ("$0.003000" in said, server.seen[0].body["temperature"]) == (True, 0.5)
    assert "a stage could not use this, as it was not just one of A, B" in here.command(
        *ask, "And?"
    )


def numbered(count):
    return Question("Which?", tuple(f"door {n}" for n in range(1, count + 1)))


def test_the_word_i_is_no_label(client, own, server):
    server.script = [Say("J", chances={"J": 0.3, "I": 0.6, "A": 0.1})]
    assert client(own).choose([numbered(9)])[0].probabilities == pytest.approx(
        [0.25, *[0] * 7, 0.75]
    )
    assert "J) door 9" in server.seen[0].text


@pytest.mark.parametrize(
    ("chances", "read"),
    [
        ({"2": 0.6, "1": 0.35}, {2: 1}),
        ({"2": 0.4, "12": 0.35, "25": 0.25}, {2: 0.4, 12: 0.35, 25: 0.25}),
    ],
)
def test_the_first_digit_of_a_label_is_not_taken_for_a_label(client, own, server, chances, read):
    server.script = [Say("2", chances=chances)]
    (scores,) = client(own).choose([numbered(30)])
    assert {n: p for n, p in enumerate(scores.probabilities, 1) if p} == pytest.approx(read)


def stored_by_the_first_release(store, model, question, **reply):
    request = Request.of(model, question).model_copy(update={"version": 1})
    store.put(request, Reply(answered_by="then", input_tokens=1, **reply))


def test_an_answer_that_was_paid_for_keeps_its_labels_and_needs_no_call(client, own, server, store):
    stored_by_the_first_release(store, own, numbered(10), method="stated", text="J")
    assert client(own).choose([numbered(10)])[0].probabilities[9] == 1
    assert not server.seen


def test_an_embedded_answer_from_before_a_correction_replays_only_offline(client, named, store):
    model, question = named("embedded/a/b@c"), Question("Which?", ("jump", "jump left"))
    stored_by_the_first_release(store, model, question, method="likelihood", probabilities=(0, 1))
    assert client(model, offline=True).choose([question])[0].probabilities == (0, 1)
    assert client(model).source.as_answered([Request.of(model, question)])[0].version == 2
