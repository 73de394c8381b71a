"""Ctrl-C, and waiting for other jobs."""

import os
import signal
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from filelock import FileLock

from guiderail.errors import GuiderailError
from guiderail.llm.embedded import weights
from guiderail.llm.hosted.calls import in_background
from guiderail.llm.question import Question
from guiderail.llm.record import Reply, Request
from guiderail.llm.source import Source
from guiderail.llm.store.answers import Store
from support.project import wait_for
from support.providers import Fail, Say

QUESTIONS = [Question(f"Number {n}?") for n in range(9)]


@contextmanager
def interrupted(when, error=KeyboardInterrupt):
    def handle(*_):
        raise error

    def send():
        wait_for(when)
        signal.raise_signal(signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, handle)
    try:
        with pytest.raises(error):  # noqa: PT012
            in_background(send)
            yield
    finally:
        signal.signal(signal.SIGUSR1, before)


def stored(store):
    return len(list(store.folder.glob("answers/*/*.json")))


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit])
def test_answers_in_flight_are_stored_and_nothing_more_is_sent(client, gpt, server, store, error):
    server.script = [Fail(429, headers={"Retry-After": "8"}), Say("paid for", delay=0.7)]
    with interrupted(lambda: len(server.seen) == 2, error):
        client(gpt, concurrency=2).write(QUESTIONS)
    assert (len(server.seen), stored(store)) == (2, 1)


@pytest.mark.parametrize("slowly", ["delay", "trickle"])
def test_a_server_that_hangs_is_left_behind(client, gpt, server, store, monkeypatch, slowly):
    monkeypatch.setattr("guiderail.llm.hosted.calls.GRACE_SECONDS", 0.1)
    server.script = [Say("late", **{slowly: 20})]
    with interrupted(lambda: server.seen):
        client(gpt, concurrency=1).write(QUESTIONS)
    assert (len(server.seen), stored(store)) == (1, 0)


def test_a_wait_for_another_jobs_question_ends(client, gpt, server, store):
    second = Request.of(gpt, QUESTIONS[1], json_schema=None)
    job = client(gpt, concurrency=2)
    held = FileLock(store.folder / "locks/answers" / second.key[:3])
    with held, interrupted(lambda: stored(store)):
        job.write(QUESTIONS[:2])
    assert len(server.seen) == 1


def test_a_source_that_is_closed_stops_the_thread_that_asks(client, gpt, server):
    server.script = [Fail(429, headers={"Retry-After": "8"})]
    job = client(gpt, concurrency=1)
    with job.source:
        asking = in_background(lambda: job.write(QUESTIONS))
        wait_for(lambda: server.seen)
    with pytest.raises(GuiderailError, match="asking was stopped"):
        asking.result()
    assert len(server.seen) == 1


def test_an_embedded_models_finished_batch_is_stored_whole(client, named, store, monkeypatch):
    reply, put = Reply(method="text", answered_by="any", input_tokens=1), Store.put

    def batches(requests, _):
        yield from ([(request, reply) for request in part] for part in (requests[:5], requests[5:]))

    def put_and_interrupt(*arguments):
        put(*arguments)
        monkeypatch.setattr(Store, "put", put)
        raise KeyboardInterrupt

    monkeypatch.setenv("SLURM_JOB_ID", "tests")  # or it would wait for other tests' models
    monkeypatch.setattr(Source, "_embedded", SimpleNamespace(batches=batches))
    monkeypatch.setattr(Store, "put", put_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        client(named("embedded/any/one@1")).write(QUESTIONS)
    assert stored(store) == 5


@pytest.mark.parametrize(
    ("first", "second", "waits"), [("", "", True), ("7", "7", True), ("7", "8", False)]
)
def test_only_jobs_that_share_memory_take_turns_with_an_embedded_model(
    monkeypatch, tmp_path, caplog, first, second, waits
):
    def load():
        with weights.sole_user():
            loaded.set()

    loaded = threading.Event()
    caplog.set_level("INFO")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("SLURM_JOB_ID", first)
    with weights.sole_user():
        monkeypatch.setenv("SLURM_JOB_ID", second)
        job = in_background(load)
        wait_for(lambda: loaded.is_set() or "waiting for another job" in caplog.text)
        assert loaded.is_set() != waits
    job.result()


def test_a_system_with_no_user_ids_can_hold_an_embedded_model(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("LOGNAME", "ada")
    monkeypatch.delattr(os, "getuid")
    with weights.sole_user():
        assert list(tmp_path.glob("guiderail-embedded-ada*.lock"))
