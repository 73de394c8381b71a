"""`guiderail.run`, in the caller's own process."""

import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import guiderail
from guiderail import GuiderailError
from support.providers import Say


class Signs(gymnasium.Env):
    """One step, which pays for doing as the sign says."""

    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def __init__(self, prize=1.0):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign = int(self.np_random.integers(2))
        return self.sign, {}

    def step(self, action):
        return 0, self.prize * (action == self.sign), True, False, {}


SMALL = {
    "instruction": "Obey.",
    "actions": ("left", "right"),
    "describe": lambda sign: f"the sign says {('left', 'right')[sign]}",
    "rule": lambda sign: sign,
    "seeds": 1,
    "samples": 20,
    "steps": 64,
    "episodes": 4,
    "ppo": {"num_envs": 2, "num_steps": 8, "epochs": 1, "minibatches": 1},
    "figures": {"results": None, "learning_curves": None},
}
UNGUIDED = {"arms": dict.fromkeys(["novelty", "model", "scripted"])}


@pytest.fixture
def run(served):
    return lambda env=Signs, **keys: guiderail.run(env, **SMALL | {"model": served} | keys)


def test_it_gives_a_verdict_and_a_second_call_is_free(run, server, capsys):
    keys = {"folder": "runs/signs", "seeds": range(3), "mechanism": "prior", "trainer": None}
    keys |= {"figures": {"results": None}, "lambda_": 1}
    folder, variables = Path.cwd(), dict(os.environ)
    first = run(**keys)
    assert "100%" in capsys.readouterr().err
    assert (first.trained, len(server.seen), Path.cwd()) == (18, 2, folder)
    assert {name: os.environ[name] for name in variables} == variables
    assert first.verdicts.query("primary")["baseline"].tolist() == [
        *("unguided", "novelty", "blind", "scrambled")
    ]
    assert first.episodes.groupby("arm")["return"].mean()["model"] == 1
    assert first.guidance.set_index("arm")["fidelity"]["model"] == 1
    assert set(first.episodes["task"]) == {"Signs"}
    assert repr(first).startswith(first.findings[0])
    assert "data:image/png" in first._repr_html_()
    assert first.report.is_file()
    events = folder / "runs/signs/logs/python/tensorboard/gymnasium/train/model/seed_0"
    logged = EventAccumulator(str(events)).Reload().Tags()["scalars"]
    assert {"train/approx_kl", "train/clip_fraction", "train/explained_variance"} < set(logged)

    second = run(**keys)
    assert (second.trained, len(server.seen), capsys.readouterr().err) == (0, 2, "")
    assert second.episodes.equals(first.episodes)
    # The unguided arm does not depend on the rule, and one more seed spares the others.
    assert run(**keys | {"rule": lambda sign: 1 - sign}).trained == 12
    assert run(**keys | {"seeds": 4}).trained == 6


def test_a_change_to_what_a_lambda_uses_trains_again(run, tmp_path):
    prize = {"now": 1.0}

    def best(env=lambda: Signs(prize["now"])):
        result = run(env, folder="runs", **UNGUIDED)
        return result.trained, result.curves["return"].max() > 1

    assert [best(), best()] == [(1, False), (0, False)]
    prize["now"] = 9.0
    assert best() == (1, True)
    for value in (1.0, 9.0):  # no text in the code is this file's name
        (tmp_path / "prize.txt").write_text(str(value))
        assert best(lambda: Signs(float((tmp_path / "prize.txt").read_text()))) == (1, value > 1)


def test_what_cannot_be_read_is_never_reused(run, caplog):
    steps = (step for step in range(3))
    trained = [run(lambda: steps and Signs(), folder="runs", **UNGUIDED).trained for _ in range(2)]
    assert trained == [1, 1]
    assert "cannot tell whether `environment` has changed" in caplog.text


def test_a_stages_warning_is_shown_where_no_logging_is_set_up(run, server, monkeypatch, capsys):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    server.answer = lambda _: Say("I would rather not say.")
    others = dict.fromkeys(["unguided", "novelty", "scripted", "blind", "scrambled"])
    result = run(max_unusable=1, arms=others)
    assert "2 of 2 answers are unusable" in capsys.readouterr().err
    assert result.guidance["unusable_share"].tolist() == [1]


def test_threads_do_not_mix_and_no_folder_leaves_nothing(run):
    def returns(prize):
        return run(lambda: Signs(prize), progress=False, **UNGUIDED).curves["return"]

    with ThreadPoolExecutor(2) as pool:
        small, large = pool.map(returns, [1.0, -1.0])
    assert small.min() >= 0 >= large.max()
    assert small.equals(returns(1.0))
    assert not list(Path.cwd().iterdir())


def test_a_model_from_get_model_brings_its_store_and_budget(run, served, server):
    priced = served | {"price": {"input": 1e6, "output": 0}}
    with pytest.raises(GuiderailError, match=r"guiderail.run: budget_usd: is missing"):
        run(model=priced)
    model = guiderail.get_model(**priced, budget_usd=0.5, store="answers", concurrency=1)
    with pytest.raises(GuiderailError, match=r"guidance/model: .* `budget_usd` of"):
        run(model=model, folder="runs")
    assert (len(server.seen), model.spent_usd > 0.5) == (1, True)
    assert not Path("runs/store/runs").exists()
    other = guiderail.get_model(**served, label="other")
    with pytest.raises(GuiderailError, match="a run has one store and one budget"):
        run(model=[model, other])
    assert run(model=other, folder="runs", **UNGUIDED).report.parent.name == "python"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"env": Signs()}, "environment: training needs many copies of it"),
        ({"env": "Nowhere-v0"}, "Gymnasium knows no id 'Nowhere-v0'"),
        ({"env": "nowhere:make"}, "importing nowhere raised ModuleNotFoundError"),
        ({"describe": 3}, "describe: should be a function, but is 3"),
        ({"describe": lambda sign: 1 / 0}, r"`describe`: .* ZeroDivisionError in test_run.py"),
        ({"actions": ["a", "b", "c"]}, "there are 3 names"),
        ({"step": 5}, "^guiderail.run: step: unknown key; did you mean 'steps'"),
        ({"ppo": {"lr": -1}}, "^guiderail.run: ppo.lr: should be greater than 0"),
        ({"ppo": {"worlds": 2}}, "worlds: is now `num_envs`"),
        ({"arms": {"modle": None}}, "there is none to remove; did you mean 'model'"),
        ({"mechanism": "telepathy"}, "mechanism: .* choose from: formula"),
        ({"trainer": lambda env: None}, r"should take \(env, seed, steps\)"),
        ({"describe": None}, "describe: is missing"),
    ],
)
def test_a_fault_is_named_before_anything_is_asked_or_trained(run, keys, message):
    with pytest.raises(GuiderailError, match=message):
        run(**keys, folder="runs")
    assert not [*Path().glob("runs/store/answers"), *Path().glob("runs/store/runs")]
