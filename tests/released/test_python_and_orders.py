"""A script that called `guiderail.run` under an earlier release, and a log of the console."""

import json
import runpy
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from guiderail.envs import Task
from guiderail.experiment.episodes import play_episodes
from guiderail.llm.source import Source
from guiderail.llm.transcript import records_under
from guiderail.pipeline.cache.receipts import Receipt
from guiderail.rl import Policy
from guiderail.studies.wildfire.guidance.orders.log import read_orders
from guiderail.studies.wildfire.guidance.orders.mediator import mediate
from guiderail.studies.wildfire.guidance.reports import Plane, Scene

pytestmark = pytest.mark.released


def test_its_weights_load_and_score_as_before(samples):
    for folder in samples("python"):
        stages = list(folder.root.glob("*/*/results/python/gymnasium/evaluate/*/episodes.csv"))
        assert len(stages) >= 4
        for path in stages:
            recipe = Receipt.read(path.with_name("receipt.json")).recipe
            before = pd.read_csv(path).query("seed == 0")
            weights = path.parents[2] / "train" / path.parent.name / "seed_0/weights.safetensors"
            task = Task(**recipe.settings["task"], samples=1)
            actor = Policy.load(weights).actor(agents=1, seed=0, greedy=False)
            after = play_episodes(task, actor, episodes=5, seed=0)
            assert after["return"].tolist() == pytest.approx(before["sampled_return"].tolist())


@pytest.mark.slow
def test_the_script_runs_as_it_is_and_asks_nothing_that_its_folder_holds(
    samples, monkeypatch, small_model
):
    for folder in samples("python"):
        monkeypatch.chdir(folder.root)
        held = {path.stem for path in Path().glob("*/*/store/answers/*/*")}
        with mock.patch.object(Source, "_keep", autospec=True, side_effect=Source._keep) as kept:
            result = runpy.run_path(str(next(Path().glob("*.py"))))["result"]
        assert held & {record.request.key for record in records_under([Path()])}
        assert not held & {call.args[1].key for call in kept.call_args_list}
        assert set(result.episodes["arm"]) >= {"unguided", "model", "blind", "scrambled"}


def test_a_replay_moves_the_planes_that_it_moved_then_and_no_others(samples):
    planes = {plane: Plane((100.0 * plane, 0.0), True) for plane in range(3)}
    scene = Scene(planes, fires=((0.0, 400.0),), village=(400.0, -400.0))
    for path in (path for folder in samples("orders") for path in folder.root.iterdir()):
        logged = [json.loads(line) for line in path.read_text().splitlines()]
        assert any(line["tasks"] for line in logged)
        for order, line in zip(read_orders(path), logged, strict=True):
            read = mediate(order.to_obey, scene, None)
            moved = {int(task.split()[1]) for task in line["tasks"]}
            assert {*read.tasks, *read.released} == moved, order.text
