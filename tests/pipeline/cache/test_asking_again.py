"""Unusable answers are replaced from Python, where there is no project."""

import gymnasium
import pytest

import guiderail
from guiderail.api import workers
from guiderail.errors import GuiderailError
from guiderail.llm.question import Question
from guiderail.llm.transcript import records_under
from support.providers import Say

QUESTIONS = [Question(f"Number {n}?") for n in range(16)]
WORDS = {"instruction": "Lean.", "actions": ["left", "right"], "samples": 100}


def describe(observation):
    return f"It leans {'left' if observation[2] < 0 else 'right'}."


@pytest.fixture
def served(server):
    server.answer = lambda _: Say("")
    return {"name": "openai/any", "api_base": server.address()}


def test_get_model_asks_again_only_what_was_unusable(served, server, tmp_path):
    def model(**keys):
        return guiderail.get_model(**served, store=tmp_path, **keys)

    server.answer = lambda seen: Say("kept" if "Number 0" in seen.text else "")
    with pytest.raises(GuiderailError, match=r"`ask_again=True` to `guiderail\.get_model`"):
        model().write(QUESTIONS)
    with pytest.raises(GuiderailError, match="`offline` is true"):
        model(ask_again=True, offline=True)
    server.answer = lambda _: Say("new")
    server.seen.clear()
    for _ in range(2):
        assert model(ask_again=True).write(QUESTIONS) == ["kept", *["new"] * 15]
    assert len(server.seen) == 15


def test_guided_env_asks_again_by_a_key_of_its_model(served, server, tmp_path, caplog):
    def advice(**keys):
        model, env = served | {"store": tmp_path} | keys, gymnasium.make("CartPole-v1")
        return guiderail.GuidedEnv(env, steps=100, model=model, describe=describe, **WORDS).advice

    unusable = advice(max_unusable=1)
    assert "`ask_again=True`" in caplog.text
    server.answer = lambda seen: Say("A" if "leans left" in seen.text else "B")
    assert advice() == unusable != advice(ask_again=True)


class _AskedError(Exception):
    pass


@pytest.mark.parametrize("own_store", [False, True])
def test_run_asks_again_and_redoes_the_stage(served, server, tmp_path, monkeypatch, own_store):
    def perform(plan, node, watch, real=workers.perform_stage, **options):
        if node.kind not in ("dataset", "guidance"):
            raise _AskedError
        real(plan, node, watch, **options)

    def run(**keys):
        model = guiderail.get_model(**served, store=tmp_path / "own") if own_store else served
        keys |= {"describe": describe, "model": model, "folder": tmp_path, "progress_bar": False}
        with pytest.raises(_AskedError):
            guiderail.run("CartPole-v1", **WORDS, **keys)
        return {record.fault for record in records_under([tmp_path / "results"])}

    monkeypatch.setattr(workers, "perform_stage", perform)
    with pytest.raises(GuiderailError, match=r"give `ask_again=True` to `guiderail\.run`"):
        run()
    assert run(max_unusable=1) == {"it was empty"}
    server.answer = lambda _: Say("B")
    assert run(ask_again=True) == {""}
