"""Through the real LiteLLM, against stand-in servers. No hosted provider is ever called."""

import base64
import io
import json
import time
from email.utils import formatdate

import pytest
from PIL import Image
from pydantic import BaseModel

from guiderail.errors import GuiderailError
from guiderail.llm.config import KEY_VARIABLES
from guiderail.llm.hosted import failures
from guiderail.llm.question import Question
from guiderail.llm.transcript import usage
from support.providers import KEYS, Fail, Raw, Say

PICK = Question("Which?", ("0", "1", "2"), lead="I pick")
ASK = Question("Say something.")


class Order(BaseModel):
    plane: int


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr(failures, "LONGEST_BACKOFF", 0.01)


@pytest.mark.parametrize(
    ("provider", "names"),
    [
        ("openai", "gpt-4o gpt-4.1 o4-mini o3 o3-mini"),
        ("gemini", "gemini-1.5-flash-latest gemini-2.0-flash gemini-2.5-pro gemini-2.5-flash"),
        (
            "anthropic",
            "claude-3-haiku-20240307 claude-3-7-sonnet-20250219 claude-opus-4-20250514 "
            "claude-sonnet-4-20250514",
        ),
    ],
)
def test_bare_names_reach_their_provider_with_its_key(client, named, server, provider, names):
    for name in names.split():
        model = client(named(name, api_base=server.address(provider)))
        assert model.choose([PICK])[0].probabilities == (0, 1, 0)
        seen = server.seen[-1]
        assert (seen.provider, seen.key) == (provider, KEYS[KEY_VARIABLES[provider]])
        assert seen.body.get("model") == name or f"/models/{name}:" in seen.path
        assert model.records()[0].reply.usd > 0


def test_choices_use_log_probabilities_where_the_provider_has_them(
    client, hosted, server, provider
):
    server.script = [Say("2", chances={"2": 0.5, " 2": 0.1, "1": 0.2, "The": 0.2})]
    model = client(hosted)
    (scores,) = model.choose([PICK])
    expected = ("stated", (0, 0, 1)) if provider == "anthropic" else ("logprobs", (0, 0.25, 0.75))
    assert model.records()[0].reply.method == expected[0]
    assert scores.probabilities == pytest.approx(expected[1])


def test_log_probabilities_are_read_past_a_repeated_lead(client, gpt, server):
    server.script = [Say("I pick 2.", chances={"2": 0.6, "1": 0.2})]
    assert client(gpt).choose([PICK])[0].probabilities == pytest.approx((0, 0.25, 0.75))


def test_a_model_that_rejects_log_probabilities_states_its_choice(client, named, server):
    server.script = [Fail(400, "Logprobs is not enabled for this model")]
    model = client(named("gemini-2.5-pro", api_base=server.address("gemini")))
    assert model.choose([PICK])[0].probabilities == (0, 1, 0)
    assert model.records()[0].reply.method == "stated"
    assert "responseLogprobs" not in server.seen[1].body["generationConfig"]


@pytest.mark.parametrize(
    "answer",
    [
        "B",
        "b.",
        "**B**",
        "top right",
        "B) top right",
        "B. top right",
        "b: top right",
        "I go top right",
    ],
)
def test_long_choices_get_labels(client, gpt, server, answer):
    server.script = [Say(answer)]
    question = Question("Where?", ("top left", "top right"), lead="I go")
    assert client(gpt).choose([question])[0].probabilities == (0, 1)
    assert "B) top right" in server.seen[0].text


def test_the_word_a_is_not_the_label_a(client, gpt, server):
    server.script = [Say("A fine question", chances={"A": 0.9, "B": 0.1}), Say("B")]
    assert client(gpt).choose([Question("Where?", ("up", "down"))])[0].probabilities == (0, 1)


def test_an_answer_that_misses_the_schema_is_asked_again_with_its_fault(client, hosted, server):
    server.script = [Say('{"plane": "red"}'), Say('```json\n{"plane": 2}\n```')]
    model = client(hosted)
    assert model.fill([ASK], Order) == [Order(plane=2)]
    assert "plane: Input should be a valid integer" in server.seen[1].text
    assert usage(model.records()).repaired_share == 1


def test_free_text_and_images(client, hosted, server):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(file, "PNG")
    server.script = [Say("A red square.")]
    question = Question("What is it?", system="Be brief.", images=(file.getvalue(),))
    assert client(hosted).write([question]) == ["A red square."]
    sent = json.dumps(server.seen[0].body)
    assert base64.b64encode(file.getvalue()).decode() in sent
    assert "Be brief." in sent


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (Say(""), "empty"),
        (Say('{"pla', "truncated"), "cut off"),
        (Say("", "refused"), "refusal"),
        (Say("Sure thing!"), "no JSON"),
    ],
    ids=["empty", "truncated", "refused", "not JSON"],
)
def test_unusable_answers_are_counted_and_paid_for_once(client, hosted, server, bad, fault):
    server.answer = lambda _: bad
    for _ in range(2):
        model = client(hosted)
        assert model.fill([ASK], Order) == [None]
        assert fault in model.records()[-1].fault
        (scores,) = model.choose([PICK])
        assert (scores.usable, scores.probabilities) == (False, (1 / 3,) * 3)
        assert usage(model.records()).unusable_share == 1
    assert len(server.seen) == 4


@pytest.mark.parametrize(
    "trouble",
    [
        Fail(500),
        Fail(529),
        Fail(429),
        Raw(None),
        Raw(b"<html>"),
        Raw(b""),
    ],
    ids=["500", "529", "429", "dropped", "not JSON", "no body"],
)
def test_passing_trouble_is_tried_again(client, hosted, server, trouble):
    server.script = [trouble]
    assert client(hosted).write([ASK]) == ["1"]
    assert len(server.seen) == 2


@pytest.mark.parametrize("slowly", ["delay", "trickle"])
def test_the_time_out_bounds_a_whole_answer(client, hosted, server, slowly):
    client(hosted).write([Question("The first call to a provider loads its code.")])
    server.script = [Say("late", **{slowly: 20})]
    assert client(hosted, timeout_seconds=0.7).write([ASK]) == ["1"]
    assert len(server.seen) >= 3


def test_a_server_that_reports_no_usage_still_uses_up_the_budget(client, gpt, server):
    server.script = [Raw(b'{"choices": [{"message": {"role": "assistant", "content": "Hi"}}]}')]
    model = client(gpt)
    assert model.write([ASK]) == ["Hi"]
    assert model.records()[0].reply.usd > 0


def test_retry_after_is_honoured(client, hosted, server):
    server.script = [Fail(429, headers={"Retry-After": "1"})]
    assert client(hosted).write([ASK]) == ["1"]
    first, second = server.seen
    assert second.time - first.time >= 1


def test_retry_after_as_a_date_or_in_geminis_body(client, named, server):
    quota = "You exceeded your current quota"
    server.script = [Fail(429, quota, more={"details": [{"retryDelay": "0.5s"}]})]
    client(named("gemini-2.0-flash", api_base=server.address("gemini"))).write([ASK])
    assert server.seen[1].time - server.seen[0].time >= 0.5
    server.script = [
        Fail(429, headers={"Retry-After": formatdate(time.time() + 7200, usegmt=True)})
    ]
    with pytest.raises(GuiderailError, match=r"asks for a wait of 7,[12]\d\d s"):
        client(named("gpt-4o", api_base=server.address())).write([ASK])


def test_retries_end(client, hosted, server):
    server.answer = lambda _: Fail(503)
    with pytest.raises(GuiderailError, match="failed 3 times"):
        client(hosted, retries=2).write([ASK])
    assert len(server.seen) == 3


SPENT = {
    "openai": Fail(429, "You exceeded your current quota", more={"code": "insufficient_quota"}),
    "anthropic": Fail(400, "Your credit balance is too low"),
    "gemini": Fail(429, more={"details": [{"quotaId": "RequestsPerDay", "retryDelay": "1s"}]}),
}


@pytest.mark.parametrize("trouble", ["key", "retired", "quota", "context"])
def test_lasting_trouble_stops_at_once_and_names_the_fix(client, hosted, server, provider, trouble):
    variable = KEY_VARIABLES[provider]
    answer, fix = {
        "key": (Fail(401, f"bad key {KEYS[variable]}"), f"check {variable}"),
        "retired": (Fail(404, "no such model"), "change `model`"),
        "quota": (SPENT[provider], "quota for .* is spent"),
        "context": (Fail(400, "exceeds the maximum context length"), "past the context"),
    }[trouble]
    server.answer = lambda _: answer
    with pytest.raises(GuiderailError, match=fix) as raised:
        client(hosted, concurrency=1).write([Question(f"Number {n}?") for n in range(9)])
    assert len(server.seen) == 1
    assert KEYS[variable] not in str(raised.value)


def test_a_missing_key_names_its_variable(client, hosted, server, provider, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLES[provider])
    with pytest.raises(
        GuiderailError, match=f"set the environment variable {KEY_VARIABLES[provider]}"
    ):
        client(hosted).write([ASK])
    assert not server.seen


def test_the_environment_cannot_swap_the_server(client, named, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.address())
    with pytest.raises(GuiderailError, match="OPENAI_BASE_URL is set"):
        client(named("gpt-4o")).write([ASK])


@pytest.fixture
def ollama(server, monkeypatch):
    """LiteLLM looks a model up at this address, whatever its `api_base`."""
    monkeypatch.setenv("OLLAMA_API_BASE", address := server.address("ollama"))
    return address


@pytest.mark.parametrize("route", ["ollama", "ollama_chat"])
def test_ollama_is_neither_swapped_nor_cut_off_unseen(client, named, server, ollama, route):
    with pytest.raises(GuiderailError, match="OLLAMA_API_BASE is set"):
        client(named(f"{route}/tiny", context_tokens=999)).write([ASK])
    assert not server.seen
    server.script = [Say("It is", "truncated"), Say("It is whole.")]
    model = client(named(f"{route}/tiny", api_base=ollama, context_tokens=999))
    assert model.write([ASK]) == ["It is whole."]


def test_litellms_own_setting_cannot_swap_the_server(client, gpt, server, monkeypatch):
    monkeypatch.setattr("guiderail.llm.hosted.model.litellm.api_base", server.address("gemini"))
    with pytest.raises(GuiderailError, match=r"`litellm\.api_base` is set"):
        client(gpt).write([ASK])


def test_a_prompt_past_the_context_is_never_sent(client, named, server, ollama):
    model = client(named("gpt-4o", api_base=server.address(), context_tokens=300))
    with pytest.raises(GuiderailError, match="past the context"):
        model.write([Question("word " * 100)])
    with pytest.raises(GuiderailError, match="Ollama cuts a prompt"):
        client(named("ollama_chat/tiny", api_base=ollama)).write([ASK])
    assert not server.seen


def test_an_unknown_provider_suggests_the_embedded_form(client, named):
    with pytest.raises(GuiderailError, match="write embedded/Nobody/tiny"):
        client(named("Nobody/tiny")).write([ASK])


def test_calls_are_concurrent_up_to_the_limit_and_answers_keep_their_order(client, gpt, server):
    server.answer = lambda seen: Say(seen.body["messages"][0]["content"], delay=0.3)
    texts = [f"Number {n % 9}" for n in range(12)]
    assert client(gpt, concurrency=3).write([Question(text) for text in texts]) == texts
    assert (server.most_in_flight, len(server.seen)) == (3, 9)
