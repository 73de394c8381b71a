import pytest

from guiderail.errors import GuiderailError
from guiderail.llm.question import Question
from guiderail.llm.record import Reply, Request

QUESTIONS = [Question(f"Number {n}?") for n in range(30)]


@pytest.fixture
def model(named, store):
    """One whose stored answers are empty where `bad` says so, asked once or twice."""

    def make(bad):
        made = named("openai/any")
        for at, question in enumerate(QUESTIONS):
            first = Request.of(made, question, json_schema=None)
            text = "" if bad(at) else "fine"
            reply = Reply(method="text", answered_by="any", input_tokens=1, text=text)
            store.put(first, reply)
            store.put(first.model_copy(update={"earlier": ("", "it was empty")}), reply)
        return made

    return make


def test_a_stage_that_asks_one_at_a_time_stops_at_the_tenth(client, model):
    job = client(model(lambda _: True))
    assert [job.write([question]) for question in QUESTIONS[:9]] == [[None]] * 9
    with pytest.raises(GuiderailError, match=r"10 of 10 .* empty.*ask-again mine.*max_unusable: 1"):
        job.write([QUESTIONS[9]])


def test_a_bad_start_is_no_reason_to_stop(client, model, tmp_path):
    job = client(model(lambda at: at < 15 and at != 3 and at % 5))
    assert sum(job.write([question]) == [None] for question in QUESTIONS) == 11
    job.source.review_stage(tmp_path / "out")


def test_the_limit_is_exact_at_the_end_and_counts_runs_that_finished_earlier(
    client, model, tmp_path
):
    weak = model(lambda at: at < 16)
    earlier = client(weak)
    earlier.write(QUESTIONS)
    earlier.save_transcript(tmp_path / "out/seed_0/transcript.jsonl")
    for job in (earlier, client(weak)):
        with pytest.raises(GuiderailError, match="16 of 30 answers"):
            job.source.review_stage(tmp_path / "out")
    client(weak, max_unusable=0.6).source.review_stage(tmp_path / "out")


def test_a_weak_model_can_be_measured(client, model, tmp_path):
    job = client(model(lambda _: True), max_unusable=1)
    assert job.write(QUESTIONS) == [None] * 30
    job.source.review_stage(tmp_path / "out")
