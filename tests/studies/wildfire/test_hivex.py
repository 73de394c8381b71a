"""HIVEX's run folders, its best-model rule and its cards."""

import json

import pandas as pd
import pytest
from ruamel.yaml import YAML
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from guiderail.errors import GuiderailError
from guiderail.io.files import yaml_text
from guiderail.studies.wildfire.evaluation.hivex import cards, runs
from guiderail.studies.wildfire.evaluation.hivex.best import Best, best_models
from guiderail.studies.wildfire.evaluation.hivex.external_runs import write_cards
from guiderail.studies.wildfire.settings import TAGS, Scenario


@pytest.mark.reference
def test_wildfire_reference_cards_are_exported_and_imported_alike(reference, tmp_path):
    (path,) = reference("hivex/best_models.json")
    records = json.loads(path.read_text())["AerialWildfireSuppression"]
    for card in reference("hivex/cards/*.yaml"):
        imported = cards.read_card(card)
        record = records[f"{imported.task}_{imported.level}"]
        statistics = {v["tag"]: (v["mean_value"], v["std_value"]) for v in record["mean_values"]}
        best = Best(imported.task, imported.level, record["winning_id"], statistics)
        ours = cards.front_matter(best, "baseline", "unity", "document", verified=True)
        (tmp_path / "card.yaml").write_text(yaml_text(ours))
        parsed = [
            json.dumps(YAML(typ="safe").load(file)) for file in (tmp_path / "card.yaml", card)
        ]
        assert parsed[0] == parsed[1]
        assert imported == best._replace(statistics={t: s for t, s in statistics.items() if any(s)})


@pytest.mark.reference
def test_wildfire_reference_runs_give_the_published_best_run(reference):
    (folder,) = reference("hivex/test_runs")
    (best,) = best_models(folder, "WindFarmControl/Individual Performance")
    assert best.run == 2
    assert list(best.statistics.values()) == [
        pytest.approx((4611.646169433594, 39.95197526212735), rel=1e-9),
        pytest.approx((4611.5898046875, 39.676758980888444), rel=1e-9),
    ]


def write(tree, task, run, planes=3, **series):
    (tree / "weights.safetensors").write_bytes(b"weights")
    points = pd.DataFrame(dict.fromkeys(TAGS, 0.0) | series | {"step": [9000, 18000]})
    scenario = Scenario(task=task, level=3, planes=planes, rewards="document")
    folder = runs.run_folder(tree, scenario, run, "test")
    runs.write_run(folder, {}, points, tree / "weights.safetensors")
    return folder


@pytest.mark.parametrize(
    ("task", "metric", "winner"),
    [
        *((task, "reward", 2) for task in (0, 7, 8)),
        (1, "extinguishing_reward", 2),
        (2, "preparing_reward", 2),
        (3, "fire_out", 2),
        (4, "village_threatened", 1),
        (5, "refills", 2),
        (6, "drops", 2),
    ],
)
def test_each_task_has_its_own_metric_and_ties_go_to_the_lowest_id(tmp_path, task, metric, winner):
    for run, values in {0: [2, 2], 1: [0, 2], 2: [2, 4], 10: [4, 2], 11: [1, 1]}.items():
        write(tmp_path, task, run, **{metric: values})
    write(tmp_path, task, 5, planes=6, **{metric: [-9, -9] if task == 4 else [9, 9]})
    (best,) = best_models(tmp_path)
    assert (best.task, best.level, best.run) == (task, 3, winner)
    assert best.statistics[TAGS[metric]] == pytest.approx((2 * winner - 1, 2**0.5))


def test_tensorboard_reads_the_events_and_the_table_has_the_same_values(tmp_path):
    folder = write(tmp_path, 0, 4, reward=[0.1, 1234567.8])
    assert folder.relative_to(tmp_path).as_posix() == (
        "results/AerialWildfireSuppression/test/AerialWildfireSuppression_difficulty_3_task_0_run_id_4_test"
    )
    events = EventAccumulator(str(folder / "Agent")).Reload().Scalars(TAGS["reward"])
    assert [(event.step, event.value) for event in events] == [
        (9000, pytest.approx(0.1)),
        (18000, 1234567.75),
    ]
    from_events = runs.read_scalars(folder)
    (folder / "Agent" / runs.EVENTS).unlink()
    assert runs.read_scalars(folder) == from_events
    with pytest.raises(GuiderailError, match="has no 'Reward'"):
        list(best_models(tmp_path, "Reward"))


def test_our_own_runs_get_no_card_as_outside_runs(tmp_path):
    write(tmp_path, 0, 4, reward=[1, 2])
    with pytest.raises(GuiderailError, match="guiderail made this run"):
        list(write_cards(list(best_models(tmp_path)), tmp_path / "cards", "mine", "document"))


def test_a_simulators_card_cannot_pass_for_unitys_and_shaped_rewards_are_left_out():
    card = cards.front_matter(
        Best(0, 1, 0, dict.fromkeys(TAGS.values(), (1.0, 0.0))), "model", "jax", "shaped"
    )
    (result,) = card["model-index"][0]["results"]
    assert "hivex" not in json.dumps([card["tags"], card["model-index"]])
    assert len(result["metrics"]) == 7
    assert not any(metric["verified"] or "Reward" in metric["name"] for metric in result["metrics"])
