"""The real mlagents-envs client, against a stand-in for Unity's side."""

import json
import os
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from guiderail.envs.wildfire.measures import Tally
from guiderail.errors import GuiderailError
from guiderail.rl.rollout import ENDLESS
from guiderail.studies.wildfire.evaluation.hivex.cards import read_card
from guiderail.studies.wildfire.learning.unity.bridge import Bridge
from guiderail.studies.wildfire.learning.unity.build import executable
from guiderail.studies.wildfire.settings import Scenario, Unity
from support import unity_stand_in
from support.unity_stand_in import EPISODE


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_RECORD", str(record := tmp_path / "record.jsonl"))
    program = unity_stand_in.install(tmp_path / "my.app [1]")

    def bridge(**keys):
        unity = Unity(build=program.parent, parameters={"terrain": 4})
        scenario = Scenario(task=2, level=7, planes=3, rewards="shaped", unity=unity)
        return closing(Bridge(scenario, unity, "test", 1, camera=True, **keys))

    def told():
        return [json.loads(line) for line in record.read_text().splitlines()]

    return SimpleNamespace(program=program, bridge=bridge, told=told)


def test_500_steps_keep_actions_images_masks_episode_ends_and_side_channels_intact(build):
    rng, typed, sent, tallies = np.random.default_rng(0), [], [], []
    with build.bridge(operator=typed.append) as bridge:
        _, step = bridge.restart(*bridge.blank(), ENDLESS)
        port = int(build.told()[0]["arguments"][3])
        tables = Path("/proc/net/tcp").read_text() + Path("/proc/net/tcp6").read_text()
        listening = [row[1] for row in map(str.split, tables.splitlines()) if row[3] == "0A"]
        (address,) = [address for address in listening if address.endswith(f":{port:04X}")]
        assert address.endswith(f"0100007F:{port:04X}")
        while len(sent) < 500:
            view, may_drop = step.obs, step.legal
            (episode,), (clock,) = view.episode, view.clock
            assert np.round(255 * step.inputs.image[:, 7, 9]).tolist() == [
                [p, clock, 200] for p in range(3)
            ]
            assert view.over[0] == (clock == EPISODE)
            if view.over[0]:
                assert view.finished.tolist() == [[episode % 2] * 3]
                assert step.truncated.tolist() == [not episode % 2] * 3
                tallies.append(Tally(*view.tally[0]))
                _, step = bridge.restart(None, step, ENDLESS)
                continue
            assert (may_drop == (view.vector[0, :, 4] > 0) & (clock != 5)).all()
            assert (
                view.finished.tolist() == [[False, False, episode % 2 and clock > 2]] or clock == 2
            )
            steer, drop = rng.uniform(-2, 2, 3).astype(np.float32), rng.uniform(size=3) < 0.3
            actions = np.stack([steer.clip(-1, 1), drop & may_drop], axis=-1).tolist()
            sent.append({"episode": episode, "clock": clock, "actions": actions})
            _, step = bridge.step(None, step, np.stack([steer, drop], axis=-1))
    start, *steps, end = build.told()
    assert (steps, end) == (sent, {"quit": True})
    assert (start["seed"], start["engine"], start["arguments"][:2]) == (
        6001,
        [[2, 20]],
        ["-nographics", "-batchmode"],
    )
    wanted = {"task": 2, "difficulty": 7, "training": 0, "ext_fire_reward": 1000, "terrain": 4}
    assert start["parameters"].items() >= wanted.items()
    assert typed == ["agent 1 go to top left"]
    assert [3 * tally.crashes for tally in tallies] == [0, 1] * 4
    assert (tallies[0].reward, tallies[0].trees_extinguished, tallies[0].length) == (15, 7, EPISODE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("die 0", "return code 3.*Its last output: out of paraffin"),
        ("hang 1", "did not answer in 10 s.*GUIDERAIL_UNITY_SECONDS"),
        ("hang 9", "did not answer in 10 s"),
        (
            "other 0",
            r"is not AerialWildfireSuppression: it has observations \[\(42, 42, 3\), \(7,\)\]",
        ),
    ],
)
def test_a_build_that_fails_is_explained_and_stopped(build, monkeypatch, fault, message):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    monkeypatch.setenv("GUIDERAIL_UNITY_SECONDS", "10" if "hang" in fault else "40")

    def fly(bridge):
        state, step = bridge.blank()
        while True:
            state, step = bridge.step(*bridge.restart(state, step, ENDLESS), np.eye(2)[[1, 1, 1]])

    with build.bridge() as bridge, pytest.raises(GuiderailError, match=message):
        fly(bridge)
    if fault == "hang 9":
        with pytest.raises(ProcessLookupError):
            os.kill(build.told()[0]["pid"], 0)


def test_a_build_is_found_by_its_folder_or_name_or_else_explained(build):
    assert (
        executable(build.program.parent)
        == executable(build.program.with_suffix(""))
        == build.program
    )
    with pytest.raises(GuiderailError, match=r"no Unity build at .*unzip it"):
        executable(build.program.with_name("other"))
    build.program.chmod(0o644)
    with pytest.raises(GuiderailError, match="chmod"):
        executable(build.program)


@pytest.mark.slow
def test_the_pipeline_trains_intervenes_and_tests_on_a_build_that_dies_once(
    here, build, monkeypatch, caplog
):
    others = (
        "unguided",
        "model",
        "scrambled",
        "nearest_fire",
        "scripted_original",
        "scripted_upstream",
        "unguided_plain",
        "unguided_document",
    )
    keys = {"backends": "unity", "unity": {"build": str(build.program)}, "seeds": 1, "steps": 3600}
    keys |= {"arms": dict.fromkeys(others), "autopilot": "original"}  # which flies most steps
    here.experiment(json.dumps({"extends": "smoke", "studies": {"wildfire": keys}}))
    monkeypatch.setenv("GUIDERAIL_UNITY_SECONDS", "40")
    monkeypatch.setenv("STAND_IN_FAULT", "die 600")
    with pytest.raises(GuiderailError, match="return code 3"):
        here.run_here("wildfire/train/scripted")
    monkeypatch.delenv("STAND_IN_FAULT")
    with caplog.at_level("INFO", "guiderail"):
        here.run_here(
            "wildfire/train/scripted", "wildfire/evaluate/scripted", "leaderboard/wildfire"
        )
    assert "resuming at iteration 1 of 3" in caplog.text

    folder = here / "results/mine"
    episodes = pd.read_csv(folder / "wildfire/evaluate/scripted/episodes.csv")
    assert set(episodes["backend"]) == {"unity"}
    shares = episodes.query("arm == 'scripted'").groupby("condition")["overridden_share"].mean()
    assert shares["help_off"] == 0
    assert shares["help_on"] > 0.7
    card = folder / "leaderboard/wildfire/cards/hivex-AWS-PPO-scripted-task-0-difficulty-1"
    assert "- hivex-aerial-wildfire-suppression\n" in (card / "README.md").read_text()
    assert read_card(card / "README.md").statistics["AerialWildfireSuppression/Crash Count"][0] > 0
    assert str(build.program.parent) not in (card / "configuration.yaml").read_text()
