"""Whole experiments whose right verdict and diagnosis are known."""

import re
import runpy
from functools import partial

import pytest

import guiderail
from guiderail.envs import minigrid
from support.project import ROOT, lacking
from support.providers import Say
from support.toys import SIDES, Lottery, PureSigns, Relay, Signs, Zigzag

UNGUIDED = dict.fromkeys(["novelty", "model", "scripted"])
SMALL = {
    "instruction": "Obey.",
    "actions": SIDES,
    "describe": lambda sign: f"the sign says {SIDES[sign]}",
    "rule": lambda sign: sign,
    "seeds": 3,
    "samples": 200,
    "steps": 64,
    "ppo": {"num_envs": 2, "num_steps": 8, "epochs": 1, "minibatches": 1},
    "figures": {"results": None, "learning_curves": None},
    "progress": False,
}


@pytest.fixture
def run(served):
    return lambda env=Signs, **keys: guiderail.run(env, **SMALL | {"model": served} | keys)


def found(result, task=None):
    rows = result.diagnosis if task is None else result.diagnosis.query("task == @task")
    return dict(zip(rows["finding"], rows["text"], strict=True))


def verdict(result, arm, baseline="unguided", metric="return"):
    return result.verdicts.set_index(["arm", "baseline", "metric"])["verdict"][
        arm, baseline, metric
    ]


class Streak(Signs):
    """Twenty signs, of which `right` say so. Only the last step pays, for all that were obeyed."""

    def __init__(self, right=0.5):
        super().__init__(length=20, right=right)

    def step(self, action):
        observation, reward, ended, *rest = super().step(action)
        self.obeyed = reward + (self.obeyed if self.steps > 1 else 0)
        return observation, self.obeyed * ended, ended, *rest


class Lanes(Streak):
    """Each sign stands in one of six lanes, so that a random order is seldom right."""

    def seen(self):
        observation, info = super().seen()
        return observation, info | {"lane": self.np_random.integers(6)}


def in_lane(sign, info):
    return f"the sign says {SIDES[sign]} in lane {info['lane']}"


# Unguided PPO sees six rewards, which is too few to learn from.
BRIEF = {"seeds": 8, "greedy": False, "lambda_": 20, "steps": 128, "episodes": 5}
BRIEF |= {"ppo": SMALL["ppo"] | {"lr": 0.002, "epochs": 4, "normalise": False}}


def test_a_model_with_one_answer_is_matched_by_its_average_answer(run, server):
    server.answer = lambda _: Say("right")
    result = run(partial(Streak, right=0.9), **BRIEF, rule=None)
    assert verdict(result, "model") == "better"
    assert result.decisions.loc[0, ["outcome", "matched_by"]].tolist() == ["matched", "blind"]
    assert "is not shown to beat its own average answer" in result.findings[0]
    assert "always choosing 'right'" in found(result)["no_better_than_constant"]
    returns = result.episodes.set_index("arm")["return"]
    assert returns["model"].tolist() == returns["scrambled"].tolist() == returns["blind"].tolist()


def test_wrong_advice_beside_a_wrong_rule_says_nothing_of_the_model(run, server):
    server.answer = lambda seen: Say("left" if "says right" in seen.text else "right")
    arms = {"blind": None, "scrambled": None}
    result = run(Streak, **BRIEF, rule=lambda sign: 1 - sign, arms=arms, guides_alone=False)
    assert verdict(result, "model") == verdict(result, "scripted") == "worse"
    assert list(result.decisions["outcome"]) == ["uninformative"]
    assert result.findings[0].endswith("so this says nothing of the model.")


@pytest.mark.slow
def test_with_looks_each_task_trains_only_until_it_is_decided(run):
    tasks = {"signs": Lanes, "flat": {"environment": Lanes, "steps": 16, "ppo": {"lr": 1e-12}}}
    keys = BRIEF | {"seeds": {"looks": [8, 9]}, "rule": lambda _, info: info["sign"]}
    result = run(tasks, **keys, describe=in_lane, guides_alone=False)
    decided = result.decisions.set_index("task")[["seeds", "outcome"]].T.to_dict("list")
    assert decided == {"signs": [8, "helped"], "flat": [9, "not_shown"]}
    assert result.trained == 6 * (8 + 9)
    assert result.curves.groupby("task")["seed"].max().to_dict() == {"signs": 7, "flat": 8}
    assert result.findings[0].startswith("Over the tasks as a whole")


def test_a_model_that_matches_the_rule_is_said_to_have_helped(run):
    result = run(Lanes, **BRIEF, describe=in_lane, rule=lambda _, info: info["sign"])
    sentence = "At 128 steps and 8 seeds (a first look), the model helped."
    assert result.findings == (sentence,)
    assert result.decisions["fidelity_luck"].item() == pytest.approx(1 / 924, abs=0.002)
    lines = repr(result).splitlines()
    assert [line.partition(" ")[0] for line in lines[2:]] == [
        *("Arm", "Model", "Unguided", "Novelty", "Blind", "Scrambled", "Scripted")
    ]
    assert list(found(result)) == ["learned", "scripted_helps"]
    alone = result.yardsticks.groupby(["player", "arm"])["return"].mean()
    assert alone["guide", "model"] == alone["guide", "scripted"] == 20
    assert alone["guide", "scrambled"] == pytest.approx(10, abs=3)
    assert alone["random", ""] == pytest.approx(10, abs=1)
    assert result.guidance["constant_fidelity"].max() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("greedy", ["auto", True])
def test_a_policy_that_must_draw_its_actions_is_tested_so_or_the_diagnosis_says_why_not(
    run, greedy
):
    keys = {"actions": list("abcdefgh"), "rule": None, "arms": UNGUIDED, "greedy": greedy}
    result = run(Zigzag, **keys, steps=2048, ppo={"num_envs": 4, "num_steps": 32, "lr": 0.01})
    means = result.episodes[["return", "greedy_return", "sampled_return"]].mean()
    assert means["greedy_return"] == 0 < 2.5 < means["sampled_return"]
    assert means["return"] == means["greedy_return" if greedy is True else "sampled_return"]
    assert ("greedy_fails" in found(result)) == (greedy == "auto")
    assert ("Set `greedy: false`" in found(result).get("test_contradicts_training", "")) == (
        greedy is True
    )


def test_it_says_when_nothing_was_learned_and_the_rule_is_no_use(run):
    arms = {"model": None, "scrambled": None}
    result = run(Lottery, arms=arms, primary="success", folder="runs")
    said = found(result)
    assert list(said) == ["nothing_learned", "scripted_does_not_help"]
    assert "Check `rule`" in said["scripted_does_not_help"]
    assert result.episodes["success"].equals(result.episodes["return"])
    runs = result.episodes.groupby(["arm", "seed"])[["success", "solved"]].mean()
    assert runs["solved"].equals((runs["success"] >= 0.5).astype(float))
    assert set(result.verdicts.query("metric == 'solved'")["test"]) == {"fisher"}
    assert all(text in repr(result) for text in said.values())
    page = result.report.read_text()
    assert (
        page.index("No arm has learned") < page.index(">Details<") < page.index("random play</td>")
    )


def test_several_tasks_have_their_own_keys_verdicts_and_figures(run):
    tasks = {
        "short signs": Signs,
        "long": {
            "environment": Signs,
            "options": {"length": 5},
            "steps": 32,
            "rule": None,
            "threshold": 9,
        },
        "FrozenLake-v1": {
            "actions": list("abcd"),
            "describe": lambda _: "the sign says a",
            "rule": None,
        },
    }
    keys = {"primary": "steps_to_threshold", "threshold": 0.1, "figures": {"results": None}}
    result = run(tasks, **keys, guides_alone=False, episodes=2, folder="runs")
    assert set(result.verdicts.query("primary")["metric"]) == {"steps_to_threshold"}
    assert result.episodes.groupby("task", sort=False)["arm"].nunique().to_dict() == {
        "short signs": 6,
        "long": 5,
        "FrozenLake-v1": 5,
    }
    assert set(result.episodes.query("task == 'long'")["steps_to_threshold"]) == {32}
    assert "15 of 15 runs did not reach" in found(result, "long")["threshold_not_reached"]
    assert "threshold_not_reached" not in found(result, "short signs")
    assert len(result.figures) == 4
    assert (
        run({"renamed": Signs}, **keys | {"figures": SMALL["figures"]}, folder="runs").trained == 0
    )


def test_the_model_must_beat_a_tuned_baseline_too(run):
    tuned = {"guide": "none", "ppo": {"lr": [0.02], "gamma": 0}}
    arms = {"unguided": {"ppo": {"lr": 1e-5}}, "tuned": tuned}
    result = run(partial(Signs, length=20), **BRIEF | {"steps": 256}, rule=None, arms=arms)
    primary = result.verdicts.query("primary").set_index("baseline")["verdict"]
    assert primary["unguided"] == "better" != primary["tuned"]
    assert result.decisions.loc[0, ["outcome", "matched_by"]].tolist() == ["matched", "tuned"]
    assert result.findings[0].endswith("is not shown to beat the control 'Tuned'.")


def tally(env, seed, steps, sloppy=False):
    """A learner of the user's own, which keeps the last reward of each action."""
    values = [[0.0, 0.0], [0.0, 0.0]]
    for step in range(steps * (1 + seed * sloppy)):
        sign, _ = env.reset()
        values[sign][step // 8 % 2] = env.step(step // 8 % 2)[1]
    return lambda sign: int(values[sign][1] > values[sign][0])


@pytest.mark.parametrize("guidance_in", ["reward", "info"])
def test_a_users_trainer_gets_the_guidance_the_controls_and_a_test_without_them(run, guidance_in):
    """The blind guide is wrong for the rarer sign, and outweighs the reward."""
    keys = {"lambda_": 5, "lambda_decay": 0, "guidance_in": guidance_in, "folder": "runs"}
    run = partial(run, partial(Signs, right=0.7))
    result = run(trainer=tally, **keys)
    returns = result.episodes.groupby("arm")["return"].mean()
    assert returns[["unguided", "scripted", "model"]].tolist() == [1, 1, 1]
    assert (returns["blind"] == 1) == (guidance_in == "info")
    assert result.curves["return"].between(0, 1).all()
    assert "These keys had no effect on any arm: `ppo`." in repr(result)
    assert ("reward shaping" in result.report.read_text()) == (guidance_in == "reward")
    again = run(trainer=tally, arms={"unguided": {"trainer_options": {"sloppy": True}}}, **keys)
    assert again.trained == 3
    assert "64 steps in one run and 192 in another" in found(again)["unequal_budgets"]


def test_a_rule_may_call_several_actions_right(run, server):
    """The third action does as the first, and the model prefers it."""
    server.answer = lambda seen: Say("right" if "says right" in seen.text else "port")
    keys = {"actions": {"left": 0, "right": 1, "port": 0}, "seeds": 1, "folder": "runs"}
    keys["arms"] = dict.fromkeys(["unguided", "novelty", "blind", "scrambled"])
    result = run(rule=lambda sign: "right" if sign else ["left", "port"], **keys)
    assert result.guidance.set_index("arm")["fidelity"].to_dict() == {"scripted": 1, "model": 1}
    assert "2 questions: 2 right" in result.report.read_text()
    with pytest.raises(guiderail.GuiderailError, match="or a list of names"):
        run(rule=lambda _: [0, 1], **keys)


def test_the_sentence_gives_the_steps_that_were_really_taken(run):
    result = run(steps=20, seeds=1, arms=dict.fromkeys(["scripted", "blind", "scrambled"]))
    assert result.findings[0].startswith("At 20 steps (32 taken) and 1 seed (a first look),")


def test_a_trainer_is_for_one_agent(run):
    with pytest.raises(guiderail.GuiderailError, match="takes an environment with one agent"):
        run(Relay, trainer=tally)


def test_a_jax_environment_is_described_by_its_situations(run, server):
    keys = {"situation": lambda seen: (seen[0] > 0, seen[1] > 0), "rule": lambda row: int(row[0])}
    result = run(PureSigns, describe=lambda row: f"the sign says {SIDES[row[0]]}", seeds=1, **keys)
    assert set(result.episodes["backend"]) == {"jax"}
    assert (len(server.seen), result.guidance.set_index("arm")["fidelity"]["model"]) == (2, 1)


@pytest.mark.slow
@pytest.mark.optimised
@pytest.mark.parametrize(
    ("name", "named"),
    [
        *((name, None) for name in ("plain", "loose_bounds", "edits_action")),
        ("outside_bounds", "outside the bounds"),
        ("global_chance", "two different episodes"),
        ("normalised", "NormalizeReward"),
    ],
)
def test_each_disguise_of_the_lamp_is_learned_or_named(name, named):
    if not (folder := ROOT.parent / "shared/faults").is_dir():
        lacking(f"needs {folder}")
    lamp = runpy.run_path(str(folder / "lamp.py"))
    actions = {"red": [0], "green": [1], "blue": [2]}
    run = partial(
        guiderail.run, lamp[name], instruction="Name it.", describe=lamp["describe"], seeds=1
    )
    run = partial(run, actions=actions if name == "edits_action" else list(actions), steps=10_000)
    if name == "normalised":
        with pytest.raises(guiderail.GuiderailError, match=named):
            run()
        return
    result = run(arms={"novelty": None, "model": None}, samples=2000, figures=SMALL["figures"])
    assert result.episodes["return"].mean() >= 9.5
    assert named in found(result)["contract"] if named else "contract" not in found(result)


@pytest.mark.slow
@pytest.mark.optimised
def test_on_door_key_as_it_comes_good_advice_is_learned_from():
    result = guiderail.run(
        "minigrid:MiniGrid-DoorKey-5x5-v0",
        instruction="Fetch the key, open the door, and walk to the goal.",
        actions=minigrid.ACTIONS,
        describe=minigrid.describe,
        rule=minigrid.rule,
        arms=dict.fromkeys(["unguided", "novelty", "model"]),
        seeds=1,
        steps=12_000,
        samples=5000,
        episodes=10,
    )
    assert result.episodes["success"].mean() >= 0.9
    assert "learned" in found(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("environment", "actions", "backend"),
    [
        ("mpe2:simple_spread_v4", list("abcde"), "pettingzoo"),
        ("LunarLanderContinuous-v3", {"rest": [0, 0], "fire": [1, 0]}, "gymnasium"),
        ("guiderail:wildfire", {"left": [-1, -1], "right": [1, -1]}, "jax"),
    ],
)
def test_public_environments_run_to_a_report(run, environment, actions, backend):
    keys = {"describe": lambda _: f"the sign says {next(iter(actions))}", "rule": lambda _: 1}
    keys |= {"seeds": 1, "episodes": 2, "max_episode_steps": 20, "folder": "runs"}
    result = run(environment, actions=actions, arms={"unguided": None, "scrambled": None}, **keys)
    assert set(result.episodes["backend"]) == {backend}
    assert environment.rpartition(":")[2] in result.report.read_text()


@pytest.mark.slow
def test_the_stable_baselines3_example_reaches_a_verdict_in_30_lines(served, server, monkeypatch):
    """With a mock model that knows the answer, and three seeds."""
    server.answer = lambda seen: Say("push " + re.search(r"falling to the (\w+)", seen.text)[1])
    real, example = guiderail.run, ROOT / "examples/own_trainer.py"
    keys = {"model": served, "seeds": 3, "steps": 2048, "samples": 1000, "episodes": 3}
    monkeypatch.setattr(guiderail, "run", lambda *given, **own: real(*given, **own | keys))
    result = runpy.run_path(str(example))["result"]
    assert len(example.read_text().splitlines()) <= 30
    baselines = result.verdicts.query("primary")["baseline"]
    assert sorted(baselines) == ["blind", "novelty", "scrambled", "unguided"]
    returns = result.episodes.groupby("arm")["return"].mean()
    assert returns["model"] == returns["scripted"] > 3 * returns["blind"]
