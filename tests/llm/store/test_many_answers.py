"""What a job reads does not grow with the answers that others have stored."""

import shutil

import pytest

from guiderail.io.files import digest
from guiderail.llm.question import Question
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.transcript import write_transcript
from support.reading import bytes_read

TRANSCRIPT = "results/other/study/guidance/model/transcript.jsonl"


def records(model, texts, said="stored"):
    reply = Reply(method="text", answered_by="any", input_tokens=1, usd=1e-6, text=said)
    requests = (Request.of(model, Question(text), json_schema=None) for text in texts)
    return [Record(request=request, reply=reply) for request in requests]


@pytest.mark.parametrize("many", [5000, pytest.param(50_000, marks=pytest.mark.slow)])
def test_one_missing_answer_reads_as_much_beside_many_as_beside_500(
    client, gpt, server, store, tmp_path, many
):
    client(gpt).write([Question("The first call loads LiteLLM.")])
    (record,) = records(gpt, ["Any question."])
    line, key, read = record.to_line(), record.request.key, []
    (path := tmp_path / TRANSCRIPT).parent.mkdir(parents=True)
    for count in (500, many):
        keys = [digest(number) for number in range(count)]
        path.write_text("".join(line.replace(key, other) for other in keys))
        Ledger(store.folder, "mine").add(dict.fromkeys(keys, 1e-6))
        client(gpt).source.published(path.parent)
        job = client(gpt, budget_usd=1)
        read.append(bytes_read(job.write, [Question(f"New beside {count}?")]))
    assert len(server.seen) == 3
    print(read)
    assert read[1] < 1.5 * read[0]


@pytest.mark.parametrize("mishap", ["clone", "damaged index", "new transcript", "deleted answer"])
def test_transcripts_give_what_the_store_lacks(client, gpt, store, tmp_path, mishap):
    write_transcript(tmp_path / TRANSCRIPT, records(gpt, "bcd"))
    assert client(gpt, offline=True).write([Question("b")]) == ["stored"]
    assert len(list(store.folder.glob("answers/*/*"))) == 1
    if mishap == "clone":
        shutil.rmtree(store.folder)
    elif mishap == "damaged index":
        (store.folder / "index/transcripts.v1.sqlite").write_text("not a database" * 100)
    elif mishap == "new transcript":
        write_transcript(tmp_path / TRANSCRIPT, records(gpt, "abcd"))
    else:
        shutil.rmtree(store.folder / "answers")
    assert client(gpt, offline=True).write([*map(Question, "bcd")]) == ["stored"] * 3


def test_a_damaged_line_is_taken_from_another_transcript(client, gpt, tmp_path, caplog):
    first, second = tmp_path / TRANSCRIPT, tmp_path / TRANSCRIPT.replace("other", "third")
    for path in (first, second):
        write_transcript(path, records(gpt, "a"))
    first.write_text(first.read_text().replace("stored", "edited"))
    assert client(gpt, offline=True).write([Question("a")]) == ["stored"]
    assert f"{first} has a damaged line" in caplog.text
