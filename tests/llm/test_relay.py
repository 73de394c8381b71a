import threading

import pytest

from guiderail.errors import GuiderailError
from guiderail.llm import relay
from guiderail.llm.question import Question


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(relay, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(relay, "PATIENCE_SECONDS", 1)


def test_with_nobody_answering_a_job_says_what_to_run_and_withdraws(client, gpt, server, store):
    with pytest.raises(GuiderailError, match="run `guiderail answer mine`"):
        client(gpt, relay=True).write([Question("Hi")])
    assert not server.seen
    assert not list(store.folder.rglob("*.question"))


def test_the_answering_hosts_refusal_reaches_the_job(client, gpt, store):
    def refuse(_):
        raise GuiderailError("the budget is spent")

    stop = threading.Event()
    host = threading.Thread(target=relay.serve, args=(store, "mine", refuse, stop))
    host.start()
    try:
        with pytest.raises(GuiderailError, match="the budget is spent"):
            client(gpt, relay=True).write([Question("Hi")])
    finally:
        stop.set()
        host.join()
