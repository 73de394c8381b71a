"""What a user gets wrong is explained before anything trains."""

import re

import pytest

from guiderail.errors import GuiderailError
from guiderail.pipeline.cache.receipts import Receipt, survey
from guiderail.pipeline.plan.planner import make_plan
from guiderail.pipeline.plan.preflight import run_preflight
from support import hall

TREADMILL = {"environment": "corridor:Treadmill", "describe": "corridor:constant"}
PENDULUM = {"environment": "Pendulum-v1", "describe": "corridor:spin", "rule": None}


def outlook(experiment):
    return run_preflight(experiment, survey(make_plan(experiment)))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            PENDULUM,
            "are continuous (Box(-2.0, 2.0, (1,), float32)), so each name needs a prototype",
        ),
        (PENDULUM | {"actions": {"a": -2, "b": 3}}, "'b' is 3, which is not in Box"),
        (PENDULUM | {"actions": {"a": [1, 1], "b": 1}}, "'a' is [1, 1], which is not in Box"),
        ({"actions": {"a": 0.5, "b": 1}}, "'a' is 0.5, which is not in Discrete"),
        ({"actions": ["left", "right"]}, "there are 2 names, but corridor:Corridor has 3 actions"),
        (TREADMILL | {"max_episode_steps": None}, "never end: none did in 30,000 random steps"),
        (TREADMILL | {"options": {"reward": "nan"}}, "gave a reward of nan"),
        (
            TREADMILL | {"options": {"old": True}, "max_episode_steps": None},
            "step should return (observation, reward, term",
        ),
        ({"environment": "MountinCar-v0"}, "Did you mean: `MountainCar`?"),
        ({"environment": "corridor:Coridor"}, "no function 'Coridor'; did you mean 'Corridor'?"),
        ({"options": {"size": 3}}, "making corridor:Corridor raised TypeError"),
        ({"describe": "corridor:raises"}, "corridor:raises raised KeyError in corridor.py, line"),
        (
            {"describe": "corridor:silent"},
            "should return a text of 1 to 4,000 letters, but gave None",
        ),
        ({"rule": "corridor:constant"}, "should return one of left, right, jump"),
        ({"situation": "corridor:constant"}, "only for an environment that is written in JAX"),
        (TREADMILL | {"primary": "success"}, "Set `success` to the least return that counts"),
        (
            {"environment": "support.toys:Relay", "describe": "corridor:constant", "rule": None}
            | {"actions": ["left", "right"]},
            "`max_episode_steps` is 30, but support.toys:Relay truncates its episodes at step 3",
        ),
        ({"masks": False}, "step raised AssertionError in corridor.py"),
    ],
)
def test_a_fault_stops_the_check_and_the_stage_that_all_training_needs(
    here, configure, keys, message
):
    experiment = configure(**keys)
    (problem,) = outlook(experiment).problems
    assert message in problem
    first = "gymnasium/dataset/environment"
    with pytest.raises(GuiderailError, match=re.escape(message)):
        here.run_here(first)
    trains = [node for node in make_plan(experiment).nodes.values() if node.kind == "train"]
    assert all(first in node.needs.values() for node in trains)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"describe": "describe"}, "describe: should be `module:function`"),
        ({"describe": "tasks/car.py:describe"}, "as `import` would, such as 'tasks.car'"),
        ({"describe": "car:describe"}, "there is no car.py in the project's root"),
        ({"actions": ["go", "go", "stay"]}, "two actions are called 'go'"),
        ({"actions": "left, right"}, "actions: should be a list of names"),
        ({"actions": {"a": 1, "b": None}}, "actions.b: needs a prototype"),
        ({"greedy": "both"}, "greedy: should be true, false or auto"),
        ({"describe": None}, "describe: "),
        ({"primary": "steps_to_threshold"}, "threshold: is missing"),
        ({"arms": {"model": {"ppo": {"lr": 9}}}}, "arms.model.ppo.lr: "),
        ({"trainer": "corridor:rule", "arms": {"model": {"ppo": {"lr": 1}}}}, "`trainer_options`"),
        ({"trainer_options": {"a": 1}}, "trainer_options: needs a `trainer`"),
        ({"tasks": ["corridor:Corridor", "Corridor"]}, "two tasks would be called 'Corridor'"),
        ({"tasks": {"a": {"step": 1}}}, "tasks.a.step: unknown key; did you mean 'steps'"),
        ({"tasks": {"a": {"ppo": {"clip": 7}}}}, "tasks.a.ppo.clip: "),
        ({"tasks": {"=1+1": {}}}, "tasks"),
        ({"instruction": " "}, "instruction: "),
        ({"max_episode_steps": 10**9}, "max_episode_steps: "),
        ({"rule": None, "arms": {"x": {"guide": "scripted"}}}, "needs the study's `rule`"),
    ],
)
def test_config_names_the_key(configure, keys, message):
    with pytest.raises(GuiderailError, match=re.escape(message)):
        configure(**keys)


def test_a_time_limit_in_name_only_does_not_hang_the_check(configure, monkeypatch):
    monkeypatch.setattr("guiderail.envs.adapters.spec.EnvSpec.MAX_EPISODE", 2000)
    keys = TREADMILL | {"environment": "corridor:marathon", "max_episode_steps": None}
    (problem,) = outlook(configure(**keys)).problems
    assert "never end: none did in 2,000 random steps. Set `max_episode_steps`" in problem


def test_several_environments_are_tasks_that_go_by_their_ids(configure):
    keys = {"tasks": {"Taxi-v4": {"steps": 7}, "slow": {"ppo": {"lr": 0.1}}}}
    tasks = configure(**keys).studies["gymnasium"][1].tasks_to_run
    assert [(name, t.environment, t.steps, t.ppo.lr) for name, t in tasks.items()] == [
        ("Taxi-v4", "Taxi-v4", 7, 0.002),
        ("slow", "corridor:Corridor", 1024, 0.1),
    ]
    nodes = make_plan(configure(environment=["ALE/Pong-v5", "corridor:Corridor-v0"])).nodes
    assert "gymnasium/train/Corridor-v0.model" in nodes
    names = {node.recipe.settings["name"] for node in nodes.values() if node.kind == "evaluate"}
    assert names == {"ALE/Pong-v5", "Corridor-v0"}


def test_the_check_names_a_broken_contract(configure):
    keys = TREADMILL | {"environment": "corridor:Shaky"}
    assert "Draw all chance from `self.np_random`" in outlook(configure(**keys)).warnings[0]


def test_the_scripted_arm_comes_with_a_rule(configure):
    arms = configure(rule=None).studies["gymnasium"][1].arms_to_run
    assert list(arms) == ["unguided", "novelty", "model", "blind", "scrambled"]


def test_the_check_counts_questions_and_warns_of_too_many(here, configure, server):
    few = outlook(configure())
    assert (len(few.calls[0].new), few.warnings, few.problems) == (6, [], [])
    assert "same text at every step" in outlook(configure(describe="corridor:constant")).warnings[0]
    many = outlook(configure(describe="corridor:exact", steps=50_000))
    assert "too many descriptions" in many.warnings[0]
    assert not many.problems
    datasets = ("gymnasium/dataset/environment", "gymnasium/dataset/descriptions")
    with pytest.raises(GuiderailError, match="or raise `max_descriptions`"):
        here.run_here(*datasets, "gymnasium/guidance/model")
    assert not server.seen


@pytest.mark.parametrize(
    ("mechanism", "counts"),
    [("takeover", (12, 12)), ("subgoals", (3, 1)), ("preferences", (12, 132)), ("formula", (3, 1))],
)
def test_the_check_counts_each_mechanisms_questions_in_both_forms(configure, mechanism, counts):
    keys = {key: f"support.hall:{key}" for key in ("describe", "rule", "features")}
    keys |= {"environment": "support.hall:Hall", "actions": ["left", "right"], "samples": 1000}
    keys["goals"] = {name: f"support.hall:{test.__name__}" for name, test in hall.GOALS.items()}
    for form, count in zip(("simple", "open"), counts, strict=True):
        own = {} if mechanism == "takeover" else {"form": form}
        found = outlook(configure(**keys, **own, mechanism=mechanism, max_episode_steps=None))
        assert (len(found.calls[0].new), found.problems) == (count, [])


def test_editing_a_function_or_what_it_imports_reruns_what_depends_on_it(here, configure):
    here.write("words/__init__.py", "")
    here.write("words/lake.py", "from . import names\ndef describe(cell): return names.NAMES[cell]")
    here.write("words/names.py", "import tenacity\nNAMES = 'abcdefghijklmnop'")
    keys = {"environment": "FrozenLake-v1", "describe": "words.lake:describe", "rule": None}
    keys["actions"] = ["left", "down", "right", "up"]
    configure(**keys)
    here.run_here(*(f"gymnasium/dataset/{name}" for name in ("environment", "descriptions")))
    receipt = Receipt.read(here / "results/mine/gymnasium/dataset/descriptions/receipt.json")
    assert "tenacity" in receipt.reads.packages
    here.replace("words/names.py", "abc", "xyz")
    assert here.stale()["gymnasium/dataset/descriptions"] == "code changed: words/names.py"
    here.append("words/names.py", "\ndef (")
    with pytest.raises(GuiderailError, match=r"names\.py, line 3"):
        here.run_here("gymnasium/dataset/environment")


def test_instructions_of_any_length_and_alphabet_can_be_swept(configure):
    texts = [f"Keep going. {'On and on. ' * 20}Go {way}." for way in ("left", "right")]
    texts += ["向左", "向右"]
    nodes = make_plan(configure(arms={"model": {"instruction": texts}})).nodes.values()
    asked = [node for node in nodes if "guidance/model" in node.id]
    assert sorted(node.recipe.settings["advice"]["instruction"] for node in asked) == sorted(texts)
