"""What a result gives beside its verdicts: policies, films, tuning and Weights & Biases."""

import json
import pickle

import gymnasium
import numpy as np
import pytest
from PIL import Image

import guiderail
from guiderail import GuiderailError
from guiderail.envs.adapters.environment import Environment
from guiderail.studies.gymnasium import tuning
from support import hall

SMALL = {"instruction": "Go.", "seeds": 1, "samples": 200, "steps": 256, "episodes": 3}
SMALL |= {"ppo": {"num_envs": 2, "num_steps": 32}, "progress_bar": False, "guides_alone": False}
SMALL |= {"figures": {"results": None, "learning_curves": None}}
SMALL |= {"arms": {"novelty": None, "model": None}}


def run(environment, **keys):
    return guiderail.run(environment, **SMALL | keys)


def returns(policy, env, episodes=3):
    """In the episodes of seed 0's test."""
    found = []
    for episode in range(episodes):
        obs, info = env.reset(seed=Environment.seed_of("test", 0, episode))
        total, over = 0, False
        policy.reset()
        while not over:
            obs, reward, *ends, info = env.step(policy(obs, info))
            total, over = total + reward, any(ends)
        found.append(total)
    return found


@pytest.mark.parametrize(
    ("id", "keys"), [("CartPole-v1", {"network": {"memory": True}}), ("Pendulum-v1", {})]
)
def test_a_policy_plays_as_in_its_test_and_loads_from_its_folder_alone(id, keys):
    result = run(id, greedy=True, **keys)
    loaded = guiderail.load_policy(result.run_folder("unguided"), greedy=True)
    for policy in (result.policy("unguided", seed=0), loaded):
        tested = result.episodes["return"].tolist()
        assert returns(policy, gymnasium.make(id)) == pytest.approx(tested, rel=1e-3)
    with pytest.raises(GuiderailError, match="takes one observation"):
        loaded(np.zeros(9))
    with pytest.raises(GuiderailError, match=r"has no seed 4; it has \[0\]"):
        result.policy("unguided", 4)
    with pytest.raises(GuiderailError, match="did you mean 'unguided'"):
        result.policy("unguide")


def test_a_policy_obeys_a_mask_and_asks_for_one():
    policy = run("Taxi-v4", max_episode_steps=20).policy("unguided")
    assert {policy(0, {"action_mask": [0, 0, 1, 0, 0, 1]}) for _ in range(30)} == {2, 5}
    with pytest.raises(GuiderailError, match="action_mask"):
        policy(0)


def test_a_policy_that_sees_goals_needs_their_tests():
    result = run(hall.Hall, **hall.KEYS, mechanism="subgoals", greedy=True, lambda_=5, steps=2048)
    tested = result.episodes.query("arm == 'scripted'")["return"].tolist()
    assert returns(result.policy("scripted"), hall.Hall()) == tested
    with pytest.raises(GuiderailError, match=r"task=guiderail\.envs\.Task"):
        guiderail.load_policy(result.run_folder("scripted"))


def test_a_result_with_no_folder_keeps_its_runs_for_as_long_as_it_lasts():
    result = run(lambda: hall.Hall())
    folder = result.run_folder("unguided")
    assert pickle.loads(pickle.dumps(result)).episodes.equals(result.episodes)
    assert folder.exists()
    del result
    assert not folder.exists()


def test_a_trainer_keeps_its_own_weights_with_the_run():
    def trainer(env, seed, steps, folder):
        env.reset()
        while not any(env.step(0)[2:4]):
            pass
        (folder / "agent.txt").write_text(str(seed))
        return lambda _: 0

    keys = {"trainer": trainer, "steps": 8, "seeds": [7], "ppo": {}, "folder": "runs"}
    for _ in range(2):
        folder = run("CartPole-v1", **keys).run_folder("unguided")
        assert (folder / "trainer/agent.txt").read_text() == "7"
    with pytest.raises(GuiderailError, match="your own trainer made it"):
        guiderail.load_policy(folder)


def test_a_film_has_a_frame_for_each_step_and_the_report_shows_the_model_beside_unguided(served):
    words = {"actions": ["left", "right"], "describe": lambda _: "the sign says left"}
    arms = dict.fromkeys(["novelty", "blind", "scrambled"])
    result = run("CartPole-v1", **words, model=served, arms=arms, folder="runs", greedy=True)
    with Image.open(result.film("model", "films/one.gif")) as one:
        assert one.n_frames == result.episodes.query("arm == 'model'")["steps"].iloc[0] + 1
        with Image.open(result.report.parent / "figures/gymnasium/film.gif") as both:
            assert both.width > 1.9 * one.width
    assert "data:image/gif" in result.report.read_text()
    with pytest.raises(GuiderailError, match=r"ends in \.gif"):
        result.film("model", "film.mp4")


def test_an_environment_that_cannot_be_drawn_costs_only_its_film(served, server):
    server.answer = hall.answer
    arms = dict.fromkeys(["novelty", "scripted", "blind", "scrambled"])
    result = run(hall.Hall, **hall.KEYS, model=served, arms=arms, folder="runs")
    assert "There is no film" in result.report.read_text()
    with pytest.raises(GuiderailError, match="no render mode"):
        result.film("model", "hall.gif")


def test_tuning_uses_other_seeds_and_every_arm_gets_its_winner():
    keys = {"arms": {"model": None, "own": {"guide": "scripted", "ppo": {"clip": 0.123}}}}
    keys |= hall.KEYS | {"folder": "runs", "ppo": SMALL["ppo"] | {"lr": 1e-3, "clip": 1e-4}}
    result = run(hall.Hall, **keys, tune=2, steps=1024)
    learner, novelty = (result.tuning.query("search == @s") for s in ("learner", "novelty"))
    assert (learner["chosen"].tolist(), len(novelty)) == ([False, True], 4)
    trials = result.report.parent.glob("gymnasium/train/tune.*/seed_*")
    assert {int(path.name[5:]) for path in trials} == set(tuning.SEEDS)
    assert "That took 6 runs on other seeds" in result.report.read_text()

    winner = tuning.candidate(guiderail.experiment.PPO.usual(1, num_steps=32, lr=1e-3).ppo, 1)
    keys |= {"folder": None, "ppo": keys["ppo"] | winner}
    keys["arms"]["novelty"] = {"novelty": novelty.query("chosen")["novelty"].item()}
    assert run(hall.Hall, **keys, steps=1024).curves.equals(result.curves)


@pytest.mark.slow
def test_curves_and_verdicts_reach_weights_and_biases_from_python_and_the_command(here):
    """In its offline mode, which writes what it would send."""
    project, study = (
        here,
        SMALL | {"environment": "CartPole-v1", "arms": {"model": None}, "seeds": 2},
    )
    del study["progress_bar"]
    project.experiment(json.dumps({"studies": {"gymnasium": study}}))
    project.env |= {"WANDB_MODE": "offline"}
    assert "run the experiment first" in project.run(
        "guiderail", "wandb", "--project", "p", fails=True
    )
    project.run_here()
    project.run("guiderail", "wandb", "--project", "p")
    call = f"guiderail.run(**{study}).to_wandb('p', dir='python')"
    project.run("python", "-c", f"import guiderail; {call}")
    for folder in (project.root, project / "python"):
        runs = [path.read_bytes() for path in folder.glob("wandb/offline-run-*/*.wandb")]
        assert (len(runs), sum(b"CartPole-v1/novelty/seed_1" in run for run in runs)) == (5, 1)
        (table,) = folder.glob("wandb/offline-run-*/files/media/table/verdicts*.json")
        assert "novelty" in json.loads(table.read_text())["data"][0]
