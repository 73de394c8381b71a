import json
from unittest import mock

import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from guiderail.cli import app
from guiderail.errors import GuiderailError
from guiderail.pipeline.cache.provenance import read_provenance
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.studies.gymnasium.jobs.leaderboard import leaderboard
from guiderail.studies.gymnasium.settings import Leaderboard
from support.project import ROOT
from support.providers import Say

SETTINGS = Leaderboard(
    metric="return",
    models={"model": "M"},
    without_model=("unguided", "scripted"),
    steps={"a": 1, "b": 1, "flat": 1},
)


def made_up(model):
    """Random play gets -100 on a, and 0 on b. On the task `flat`, no arm beats it."""
    means = {
        "a": {"unguided": -50, "scripted": 0, "model": model},
        "b": {"unguided": 2, "scripted": 1, "model": 1},
        "flat": dict.fromkeys(["unguided", "scripted", "model"], 3),
    }
    episodes = [(t, arm, seed, x) for t in means for arm, x in means[t].items() for seed in (0, 1)]
    ratios = [("a", "unguided", 8, True), ("b", "unguided", 0.5, False), ("a", "blind", 99, True)]
    cost = {"questions": 7, "input_tokens": 90, "output_tokens": 10, "list_price_usd": 0.5}
    of_model = {
        "decisions": pd.DataFrame({"task": ["a", "b"], "outcome": ["helped", "worse"]}),
        "speedup": pd.DataFrame(ratios, columns=["task", "baseline", "ratio", "censored"]),
        "guidance": pd.DataFrame([cost]).assign(revision="r", fidelity=0.6, constant_fidelity=0.4),
        "yardsticks": pd.DataFrame({"task": [*means], "player": "random", "return": [-100, 0, 3]}),
    }
    tables = {name: table.assign(arm="model") for name, table in of_model.items()}
    return tables | {"episodes": pd.DataFrame(episodes, columns=["task", "arm", "seed", "return"])}


def test_a_row_is_on_a_scale_that_no_model_moves():
    weak, strong = (leaderboard(SETTINGS, made_up(x)).iloc[0].to_dict() for x in (-90, 200))
    assert (weak["iqm"], strong["iqm"]) == pytest.approx(((0.1 + 0.5) / 2, (3 + 0.5) / 2))
    for row in (weak, strong):
        assert (row["iqm/unguided"], row["iqm/scripted"], row["tasks"]) == (0.75, 0.75, 2)
    assert weak["gain"] == pytest.approx(0.3 - 0.75)
    assert weak["speedup"] == pytest.approx(2)
    wanted = {"outcome/a": "helped", "outcome/b": "worse", "speedups_censored": 1, "tokens": 100}
    assert weak.items() >= wanted.items()


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"primary": "success"}, "a return"), ({"arms": {"model": None}}, "needs a model arm")],
)
def test_a_leaderboard_that_could_have_no_row_is_refused(configure, keys, message):
    with pytest.raises(GuiderailError, match=f"leaderboard: .*{message}"):
        configure(leaderboard=True, **keys)


def test_the_shipped_suite_has_every_arm_on_every_task(monkeypatch):
    monkeypatch.chdir(ROOT)
    trained = [n for n in make_plan(load_experiment("suite")).nodes.values() if n.kind == "train"]
    assert len(trained) == 8 * 6
    assert {len(node.seeds) for node in trained} == {10}


@pytest.fixture
def small_suite(here, configure, server):
    """A corridor in place of the suite's tasks, and two hosted models that are mocks."""
    server.answer = lambda seen: Say("right" if seen.body["model"] == "wise" else "left")
    tasks = {"far | <b>": {"max_episode_steps": 7}}
    keys = {"tasks": tasks, "leaderboard": True, "guides_alone": False, "greedy": True}
    figures = dict.fromkeys(["learning_curves", "results", "film"])
    arms = dict.fromkeys(["novelty", "blind"])
    configure(**keys, figures=figures, arms=arms, steps=256, seeds=2)
    suite = json.loads((here / "config/experiments/mine.yaml").read_text())
    suite |= {"model": "wise", "budget_usd": 1}
    here.write("config/experiments/suite.yaml", json.dumps(suite))
    price = {"input": 1, "output": 1}
    for name, keys in {"wise": {}, "silly": {"price": price}}.items():
        entry = {"id": f"openai/{name}", "api_base": server.address()} | keys
        here.append("config/models.yaml", f"\n{name}: {json.dumps(entry)}\n")
    return here


def suite(*arguments, answer=""):
    return CliRunner().invoke(app, ["suite", *arguments], input=answer, catch_exceptions=False)


def test_it_says_the_cost_and_spends_nothing_without_leave(small_suite, server):
    said = suite("silly", answer="n\n")
    assert said.exit_code == 1
    assert "4 runs of 1,024 steps in all are this model's own; 4 more" in said.output
    assert "silly: 6 calls to make (0 stored)" in said.output
    assert "Run it?" in said.output
    assert suite("silly", "--dry-run").exit_code == 0
    assert not server.seen
    assert not small_suite.trained_runs()


@pytest.mark.parametrize(
    ("scheduler", "command"),
    [
        ("Slurm", "snakemake all --profile slurm --config experiment=suite_silly"),
        ("dvc", "dvc repro dvc/suite_silly/dvc.yaml"),
    ],
)
def test_it_hands_the_stages_to_a_scheduler_and_passes_on_a_failure(
    small_suite, scheduler, command
):
    with mock.patch("guiderail.cli.suite.subprocess") as started:
        started.run.return_value.returncode = 3
        assert suite("silly", "--with", scheduler, "--yes").exit_code == 3
    assert " ".join(started.run.call_args.args[0]).endswith(f" -m {command}")
    assert (small_suite / "dvc/suite_silly/dvc.yaml").exists() == (scheduler == "dvc")


def test_the_file_of_one_model_is_not_taken_for_anothers(small_suite):
    small_suite.write("config/experiments/suite_silly.yaml", "extends: suite")
    with pytest.raises(GuiderailError, match="is for another model than 'silly'"):
        suite("silly")


@pytest.mark.slow
@pytest.mark.optimised
def test_a_new_hosted_model_trains_only_its_own_arms_and_gets_a_card(small_suite):
    small_suite.write("config/config.yaml", "experiment: suite")
    small_suite.run_here()
    said = small_suite.run("guiderail", "suite", "silly", "--yes")
    results = small_suite / "results/suite_silly"
    trained = {
        folder.name.rpartition(".")[2]
        for folder in (results / "gymnasium/train").iterdir()
        if not any(run["from_store"] for run in read_provenance(folder)["runs"].values())
    }
    assert trained == {"model", "scrambled"}
    wise, silly = (
        pd.read_csv(small_suite / f"results/{name}/leaderboard/gymnasium.csv").iloc[0]
        for name in ("suite", "suite_silly")
    )
    assert wise["iqm/unguided"] == silly["iqm/unguided"]
    assert (wise["fidelity"], silly["fidelity"]) == (1, 0)
    assert f"{'fidelity':26} 0\n" in said

    card = results / "leaderboard/gymnasium/cards/guiderail-teacher-silly"
    _, front, text = (card / "README.md").read_text().split("---\n", 2)
    (result,) = yaml.safe_load(front)["model-index"][0]["results"]
    assert {"type": "iqm", "value": pytest.approx(silly["iqm"], rel=1e-3)} in result["metrics"]
    assert "| far \\| \\<b\\> | 256 steps | Inconclusive |" in text
    listed = small_suite.command("leaderboard", "upload", "me", "--from", card, "--dry-run")
    assert "would upload 2 files to me/guiderail-teacher-silly" in listed
