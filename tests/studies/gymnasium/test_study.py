import re
import shutil
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from guiderail.envs import Task
from guiderail.rl import Policy, checkpoint, loop
from guiderail.rl.policy.actor_critic import actor_critic
from guiderail.rl.settings import Scales
from support.providers import Say

TRAIN = ("gymnasium/dataset/environment", "gymnasium/train/unguided")
SCRIPTED = dict.fromkeys(["unguided", "novelty", "model"])


def table(project, name, experiment="mine"):
    return pd.read_csv(project / f"results/{experiment}/gymnasium/{name}.csv")


def test_dict_observations_with_masks_run_and_each_description_is_asked_once(
    here, configure, server
):
    """The corridor raises on a masked action. One episode is sampled, so training meets more."""
    server.answer = lambda _: Say("right")
    configure(seeds=3, samples=1, max_episode_steps=5, options={"mask": "observation"})
    here.run_here()
    asked = [re.search(r"cell \d", seen.text)[0] for seen in server.seen]
    assert sorted(asked) == [f"cell {cell}" for cell in range(6)]
    assert len(table(here, "guidance/model/prior")) < 6
    fidelity = table(here, "guidance").set_index("arm")["fidelity"]
    assert fidelity["model"] == fidelity["scripted"] == fidelity["scrambled"] == 1
    verdicts = table(here, "verdicts").query("primary")
    assert list(verdicts["baseline"]) == ["unguided", "novelty", "blind", "scrambled"]
    for figure in ("results", "learning_curves"):
        assert (here / f"results/mine/figures/gymnasium/{figure}.pdf").exists()


def test_discrete_observations_and_an_id_that_gymnasium_ships(here, configure):
    names = ["south", "north", "east", "west", "pick up", "drop off"]
    keys = {"environment": "Taxi-v4", "actions": names, "describe": "corridor:exact", "rule": None}
    configure(**keys, arms={"model": None, "scrambled": None}, steps=256)
    here.run_here(*TRAIN, "gymnasium/evaluate/unguided")
    episodes = table(here, "evaluate/unguided/episodes")
    assert set(episodes["task"]) == {"Taxi-v4"}
    # Its mask rules out the pick-ups and drop-offs that cost 10.
    assert (episodes["return"] >= -episodes["steps"]).all()


@pytest.mark.parametrize(
    "keys", [{"environment": "corridor:Corridor-v0"}, {"options": {"mask": "method"}}]
)
def test_a_mask_is_found_in_the_info_or_in_a_method(configure, keys):
    with Task.of(configure(**keys).studies["gymnasium"][1].task).env.batch(1, "train", 0) as envs:
        _, step = envs.step(*envs.restart(*envs.blank(), episodes=1), np.array([1]))
    assert step.legal.tolist() == [[True, True, False]]


@pytest.mark.slow
def test_a_continuous_policy_is_drawn_to_the_prototypes(here, configure):
    keys = {"environment": "Pendulum-v1", "describe": "corridor:spin", "rule": "corridor:spin"}
    actions = {"clockwise": [-1.5], "anticlockwise": 1.5}
    configure(**keys, actions=actions, arms=SCRIPTED, steps=8000, **{"lambda": 5}, lambda_decay=0)
    here.run_here()
    shape, params = Policy.load(
        here / "results/mine/gymnasium/train/scripted/seed_0" / "weights.safetensors"
    )
    _, mean = actor_critic(shape).act(params, (), np.float32([[-1, 0, -3], [-1, 0, 3]]), None, 0)
    assert 2 * np.ravel(mean) == pytest.approx([-1.5, 1.5], abs=0.6)


@pytest.mark.slow
def test_a_time_limit_is_not_taken_for_the_end(here, configure):
    """Each step pays 1, so the value is 1 / (1 - 0.8). An end after two steps would give 1.4."""
    keys = {"environment": "corridor:Treadmill", "describe": "corridor:constant"}
    configure(**keys, max_episode_steps=2, steps=12_000, ppo={"gamma": 0.8, "num_envs": 4})
    here.run_here(*TRAIN)
    shape, params = Policy.load(
        here / "results/mine/gymnasium/train/unguided/seed_0" / "weights.safetensors"
    )
    unit = Scales.model_validate_json(
        (here / f"results/mine/{TRAIN[0]}/sample.json").read_bytes()
    ).value
    value = actor_critic(shape).value(params, (), np.zeros((1, 1), np.float32)) * unit
    assert value.item() == pytest.approx(5, rel=0.05)


def test_a_run_that_stops_in_mid_episode_resumes_to_the_same_bytes(here, configure):
    configure()
    weights, save = (
        here / "results/mine/gymnasium/train/unguided/seed_0" / "weights.safetensors",
        checkpoint.save,
    )
    here.run_here(*TRAIN)
    unbroken = weights.read_bytes()
    shutil.rmtree(here / "store")

    def save_and_die(folder, point):
        save(folder, point)
        assert len(point.state.rollouts[0][0])  # the actions that bring the episodes back
        raise KeyboardInterrupt

    with mock.patch.object(loop.checkpoint, "save", save_and_die), pytest.raises(KeyboardInterrupt):
        here.run_here(*TRAIN)
    here.run_here(*TRAIN)
    assert weights.read_bytes() == unbroken
    assert '"resumed": true' in (weights.parents[1] / "provenance.json").read_text()
