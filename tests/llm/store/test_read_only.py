"""Permissions do not bind root, so an audit hook gives the system's refusals."""

import errno
import os
import shutil
import sqlite3
import sys
from pathlib import Path

import pytest

from guiderail.errors import GuiderailError
from guiderail.llm.question import Question
from guiderail.llm.record import Request

ASK = Question("Say something.")


@pytest.fixture(scope="module")
def refused():
    folders = []

    def refuse(event, args):
        if not folders or event not in ("open", "os.mkdir", "os.remove", "sqlite3.connect"):
            return
        if not str(args[0]).startswith(tuple(map(str, folders))):
            return
        if event == "sqlite3.connect":
            raise sqlite3.OperationalError("unable to open database file")
        if event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR):
            return
        if event != "os.mkdir" or not Path(args[0]).exists():
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), args[0])

    sys.addaudithook(refuse)
    return folders


@pytest.fixture
def read_only(refused):
    yield refused.append
    refused.clear()


@pytest.mark.parametrize("lacks", ["nothing", "spend", "answers"])
def test_a_read_only_store_replays(client, gpt, store, tmp_path, read_only, lacks):
    job = client(gpt)
    job.write([ASK])
    job.save_transcript(tmp_path / "results/other/transcript.jsonl")
    for part in (lacks, "servers", "index"):
        shutil.rmtree(store.folder / part, ignore_errors=True)
    read_only(store.folder)
    assert client(gpt, budget_usd=1).write([ASK]) == ["1"]


@pytest.mark.parametrize("part", ["", "answers", "answers/{}", "locks", "spend", "relay"])
def test_nothing_is_paid_for_that_cannot_be_kept(client, gpt, server, store, read_only, part):
    folder = store.folder / part.format(Request.of(gpt, ASK, json_schema=None).key[:2])
    folder.mkdir(parents=True)
    read_only(folder)
    with pytest.raises(GuiderailError, match=f"cannot write in {folder}.*make that folder"):
        client(gpt, relay=part == "relay").write([ASK])
    assert not server.seen
