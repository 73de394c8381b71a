"""From runs that HIVEX's own scripts made, to cards, to a stand-in for the hub."""

import io

import pandas as pd
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from guiderail.cli import leaderboard
from guiderail.errors import GuiderailError
from guiderail.io.files import files_under, write_atomic
from guiderail.studies.wildfire.commands import app as commands
from guiderail.studies.wildfire.evaluation.hivex.cards import read_card

REWARD = "Environment/Cumulative Reward"
WIND = "WindFarmControl_pattern_3_task_1"
CARD = "hivex-WFC-PPO-baseline-task-1-pattern-3"


def invoke(app, *arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def best(*arguments):
    return invoke(commands.app, "best", *arguments)


def upload(*arguments):
    return invoke(leaderboard.app, "me", *arguments).stdout


def write_runs(tree, name, deciding="WindFarmControl/Avoid Damage Reward"):
    """Run 1 has the highest deciding metric, and run 0 the highest reward."""
    for run in (0, 1):
        series = {REWARD: (9 - run, 9), "Losses/Policy Loss": (1, 2), deciding: (run, run + 2)}
        rows = (
            f"{at},{tag},{v}\n" for tag, values in series.items() for at, v in enumerate(values)
        )
        write_atomic(
            tree / f"test/{name}_run_id_{run}_test/scalars.csv", "step,tag,value\n" + "".join(rows)
        )
        write_atomic(tree / f"train/{name}_run_id_{run}_train/Agent/checkpoint.pt", f"run {run}")


def front_matter(card):
    return YAML(typ="safe").load((card / "README.md").read_text().split("---\n")[1])


@pytest.fixture
def cards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_runs(tmp_path, WIND)
    best("test", "--cards", "cards")
    return tmp_path / "cards"


@pytest.mark.reference
def test_wildfire_best_follows_the_wind_farm_example_to_an_upload(reference, tmp_path, hub):
    (runs,) = reference("hivex/test_runs")
    assert "with no checkpoint" in best(runs, "--cards", tmp_path).stderr
    upload("--from", tmp_path)
    name = "hivex-WFC-PPO-baseline-task-0-pattern-0"
    assert hub[0][f"me/{name}"]["files"] == {
        "README.md": (tmp_path / name / "README.md").read_bytes()
    }
    assert front_matter(tmp_path / name)["original_train_name"].endswith("_run_id_2_train")
    assert list(read_card(tmp_path / name / "README.md").statistics.values()) == [
        pytest.approx((4611.646169433594, 39.95197526212735), rel=1e-9),
        pytest.approx((4611.5898046875, 39.676758980888444), rel=1e-9),
    ]


def test_a_card_has_the_best_training_run_and_its_environments_front_matter(cards):
    assert files_under(cards) == [f"{CARD}/Agent/checkpoint.pt", f"{CARD}/README.md"]
    assert (cards / CARD / "Agent/checkpoint.pt").read_text() == "run 1"
    front = front_matter(cards / CARD)
    assert front["original_train_name"] == f"{WIND}_run_id_1_train"
    assert front["tags"][:2] == ["hivex", "hivex-wind-farm-control"]
    (result,) = front["model-index"][0]["results"]
    assert result["task"] == {
        "type": "sub-task",
        "name": "avoid_damage",
        "task-id": 1,
        "pattern-id": 3,
    }
    assert [(m["type"], m["value"][:8], m["verified"]) for m in result["metrics"]] == [
        ("cumulative_reward", "8.5 +/- ", False),
        ("avoid_damage_reward", "2.0 +/- ", False),
    ]
    with pytest.raises(GuiderailError, match=f"{CARD} exists already"):
        best("test", "--cards", cards)


def test_each_environment_in_a_folder_is_ranked_by_its_own_rule(tmp_path):
    named = {
        "AerialWildfireSuppression_difficulty_3_task_2": "Preparing Trees Reward",
        "DroneBasedReforestation_difficulty_3_task_2": "Recharge Energy Count",
        "WildfireResourceManagement_difficulty_3_task_1": "Reward for Moving Resources to Self",
    }
    for name, metric in named.items():
        write_runs(tmp_path, name, f"{name.partition('_')[0]}/{metric}")
    write_runs(tmp_path, "OceanPlasticCollection_task_2", "OceanPlasticCollector/Local Reward")
    printed = best(tmp_path, "--cards", tmp_path / "cards", "--name", "mine").stdout
    winners = pd.read_csv(io.StringIO(printed)).groupby("environment")["run"].first()
    assert winners.tolist() == [1, 1, 0, 1]
    read = {path.parent.name: read_card(path) for path in tmp_path.glob("cards/*/README.md")}
    assert {name: (card.level, card.run, len(card.statistics)) for name, card in read.items()} == {
        **{f"hivex-{e}-PPO-mine-task-2-difficulty-3": (3, 1, 2) for e in ("AWS", "DBR")},
        "hivex-WRM-PPO-mine-task-1-difficulty-3": (3, 1, 2),
        "hivex-OPC-PPO-mine-task-2": (None, 0, 2),
    }


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("WindFarms_pattern_0_task_0", (), "no environment of this name; did you mean 'WindFarmC"),
        ("WindFarmControl_pattern_0_task_7", (), "Wind Farm Control has no task 7"),
        ("WindFarmControl_task_1", (), "should give its `pattern`"),
        (WIND, ("--name", "../up"), "may have letters, digits"),
    ],
)
def test_runs_that_can_have_no_card_leave_none(tmp_path, name, flags, message):
    write_runs(tmp_path, "WindFarmControl_pattern_0_task_1")
    write_runs(tmp_path, name)
    with pytest.raises(GuiderailError, match=message):
        best(tmp_path, "--cards", tmp_path / "cards", *flags)
    assert not (tmp_path / "cards").exists()


def test_only_cards_are_uploaded_and_a_wrong_token_is_not_shown(cards, hub, monkeypatch):
    repositories, requests = hub
    write_atomic(cards / "notes/README.md", "Not for others.")
    assert f"would upload 2 files to me/{CARD}" in upload("--from", cards, "--dry-run")
    with pytest.raises(GuiderailError, match="holds no model card"):
        upload("--from", cards / "notes")
    assert not requests
    upload("--from", cards)
    assert list(repositories) == [f"me/{CARD}"]
    assert repositories[f"me/{CARD}"]["files"]["Agent/checkpoint.pt"] == b"run 1"
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    with pytest.raises(GuiderailError, match="could not upload") as raised:
        upload("--from", cards)
    assert "hf_wrong" not in str(raised.value)


def test_public_opens_a_private_repository_and_each_upload_says_who_can_see_it(cards, hub):
    for flags, visibility in (((), "private"), (("--public",), "public"), ((), "public")):
        assert f"me/{CARD}, which is {visibility}" in upload("--from", cards / CARD, *flags)
        assert hub[0][f"me/{CARD}"]["visibility"] == visibility
