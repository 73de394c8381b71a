import json
import re
import shutil
import sys

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from guiderail.cli.project import Project as Workspace
from guiderail.envs.manipulation.tasks import TASKS
from guiderail.errors import GuiderailError
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.studies.manipulation.animation import find_renderer
from guiderail.studies.manipulation.commands import app
from guiderail.studies.manipulation.guidance.plan_file import read_plan
from guiderail.studies.manipulation.guidance.scripted import scripted_plan
from support.project import SMALL, lacking
from support.providers import Say

NO_MODEL = {"model_plan": None, "scrambled_plan": None}
NO_LEARNER = {"scripted_ppo": None, "unguided_ppo": None}


def plan(project, keys, base="smoke", head=""):
    keys = keys if isinstance(keys, str) else json.dumps(keys)
    project.experiment(f"extends: {base}\nstudies:\n  manipulation:\n    {keys}\n{head}")
    return make_plan(load_experiment("mine"))


def table(project, name):
    return pd.read_csv(project / f"results/mine/{name}.csv")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("tasks: [pick_cube, push_t]", "tasks[1]: should be 'pick_cube'"),
        ("backends: mujoco", "backends: should be 'sapien_stand_in' or 'rlbench'"),
        ("arms: {x: {guide: none}}", "arms.x.learner: an unguided arm needs ppo or td3"),
        (
            "arms: {x: {guide: scripted, reward: sparse}}",
            "arms.x.reward: is only for `guide: none`",
        ),
        (
            "arms: {unguided_ppo: {reward: sparse}}",
            "arms.unguided_ppo.reward: is for an arm with no",
        ),
        ("arms: {x: {guide: model, learner: ppo, questions: text}}", "arms.x: needs a plan-only"),
        ("arms: {x: {guide: scripted, tasks: take_lid}}", "arms.x: has none of the study's"),
        ("arms: {x: {guide: file, file: bad.yaml}}", "arms.x.file: bad.yaml, line 4: steps[0]."),
        ("by_task: {put_box: {ppo: {rolout: 8}}}", "by_task.put_box.ppo.rolout: unknown key"),
        ("prompts: {modes: old.txt}", "prompts.modes: old.txt"),
    ],
)
def test_a_fault_stops_the_plan(planning, keys, message):
    planning.write("old.txt", "List the modes of {{ subtask }}.")
    planning.write("bad.yaml", "task: pick_cube\nplanner: me\nsteps:\n- primitive: push")
    with pytest.raises(GuiderailError) as raised:
        plan(planning, keys)
    assert f"mine.yaml, line 4: studies.manipulation.{message}" in str(raised.value)


def test_paper_trains_every_arm_on_every_task_with_equal_budgets(planning, maniskill):
    nodes = plan(planning, "{}", "paper").nodes
    config = load_experiment("mine").studies["manipulation"][1]
    learners = [name for name, arm in config.arms_to_run.items() if arm.learner != "none"]
    assert len(learners) == 14
    assert [problem.task for problem in config.problems()] == list(TASKS)
    for problem in config.problems():
        stages = [f"manipulation/train/{arm}.{problem.name}.seed3" for arm in learners]
        assert len({nodes[id].recipe.settings["budget"]["steps"] for id in stages}) == 1
    comparisons = nodes["manipulation/summary"].recipe.settings["comparisons"]
    assert {c["baseline"] for c in comparisons if c["primary"] and c["arm"] == "model_td3"} == {
        "unguided_td3",
        "unguided_dense_td3",
        "scrambled_td3",
    }


def test_the_control_differs_from_a_guided_arm_in_its_plan_alone(planning, maniskill):
    arms = {"dense": {"guide": "none", "learner": "ppo"}}
    nodes = plan(planning, {"arms": arms}).nodes
    guided, control, dense = (
        nodes[f"manipulation/train/{arm}.put_box.sapien_stand_in"]
        for arm in ("scripted_ppo", "unguided_ppo", "dense")
    )
    assert control.recipe.settings == guided.recipe.settings != dense.recipe.settings
    assert control.needs == {"plans": "manipulation/dataset/default_plans"}
    assert not dense.needs


def test_the_stages_clone_train_and_test_on_the_fake_of_rlbench(here, rlbench):
    arms = (
        NO_MODEL
        | NO_LEARNER
        | {"bc": {"guide": "scripted", "controller": "clone", "learner": "ppo"}}
    )
    training = {
        "steps": 16,
        "ppo": {"rollout": 8},
        "clone": {"episodes": 2, "epochs": 1, "widths": [8]},
    }
    keys = {"tasks": "take_lid", "backends": "rlbench", "episodes": 1, "training": training}
    nodes = plan(here, keys | {"arms": arms}).nodes
    here.run_here(*(id for id, node in nodes.items() if node.kind not in ("figure", "report")))
    episodes = table(here, "manipulation/episodes").set_index("arm")
    assert episodes["planned"].to_dict() == {"scripted_plan": 1, "bc": 1}
    assert episodes.loc["scripted_plan", "success"] == 1
    assert table(here, "manipulation/curves")["step"].tolist() == [0, 16]


@pytest.mark.slow
def test_the_whole_study_with_the_embedded_model(here, scenes_shared, small_model, monkeypatch):
    monkeypatch.setattr("guiderail.studies.manipulation.animation.find_renderer", lambda: None)
    arms = {
        "scripted_ppo": {"tasks": None},
        "scripted_bc_td3": {
            "guide": "scripted",
            "controller": "clone",
            "learner": "td3",
            "tasks": "pick_cube",
        },
        "unguided_dense": {"guide": "none", "learner": "ppo", "tasks": "pick_cube"},
    }
    training = {"td3": {"warm_up": 100}, "clone": {"episodes": 3, "epochs": 2}}
    figures = {"modes": {}, "success": {"arms": ["scripted_ppo"]}}
    plan(here, {"seeds": 2, "arms": arms, "training": training, "figures": figures})
    here.run_here()
    assert sys.float_info.min / 2 > 0  # training has put the processor's arithmetic back
    episodes = table(here, "manipulation/episodes")
    assert episodes.groupby(["task", "arm"]).size().tolist() == [8] * 11
    assert set(zip(episodes["task"], episodes["backend"], strict=True)) == {
        ("pick_cube", "maniskill"),
        ("put_box", "sapien_stand_in"),
    }
    assert episodes.query("task == 'pick_cube' and arm == 'scripted_plan'")["success"].mean() > 0.6
    assert set(table(here, "figures/manipulation/success")["arm"]) == {
        "scripted_plan",
        "scripted_ppo",
    }
    routes = table(here, "figures/manipulation/plan_only").query(
        "task == 'put_box' and arm == 'scripted_plan' and metric == 'success'"
    )
    assert dict(zip(routes["route"], routes["mean"] > 0, strict=True)) == {
        "side + upright": True,
        **dict.fromkeys(("side + lying", "top + upright", "top + lying"), False),
    }
    curves = table(here, "manipulation/curves")
    assert curves.groupby(["task", "arm", "seed"])["step"].agg(list).tolist() == [[0, 64, 128]] * 10
    modes = table(here, "figures/manipulation/modes").query("primitive == 'pick'")
    assert modes.groupby(["kind", "seed", "mode"])["chance"].mean().sum() == pytest.approx(4)
    guidance = table(here, "manipulation/guidance").set_index("arm")
    assert guidance.query("questions > 0").index.tolist() == ["model_plan"]
    assert guidance.loc["scripted_ppo", "fidelity"] == 1
    report = (here / "results/mine/report.html").read_text()
    assert "These are SAPIEN stand-ins, and not RLBench: put_box" in report
    with Image.open(here / "results/mine/figures/manipulation/films.gif") as notice:
        assert notice.n_frames == 1
    assert '<p class="notice">No films: no Vulkan device' in report
    assert "The first test episode of each task" not in report
    assert re.search(r"\d+ questions: \d+ wrong", report)


@pytest.mark.slow
def test_a_renderer_films_each_task(here, maniskill):
    if not find_renderer():
        lacking("needs a Vulkan device; see docs/studies/manipulation-simulators.md")
    plan(here, {"tasks": "take_lid", "episodes": 1, "arms": NO_MODEL | NO_LEARNER})
    stages = ("guidance/scripted_plan", "evaluate/scripted_plan", "animation/films")
    here.run_here(*(f"manipulation/{stage}" for stage in stages))
    (steps,) = table(here, "manipulation/evaluate/scripted_plan/episodes")["steps"]
    with Image.open(here / "results/mine/manipulation/animation/films/take_lid.gif") as gif:
        assert gif.n_frames == 1 + -(-steps // 3)
        assert len(gif.convert("RGB").getcolors()) > 50


@pytest.mark.slow
def test_a_refused_plan_is_reported_and_fails_and_rlbench_rows_stand_apart(
    here, rlbench, scenes_shared, server
):
    server.answer = lambda _: Say("robot.pick(lid)")
    arms = {"model_ppo": {"guide": "model", "learner": "ppo"}, "scripted_ppo": {"tasks": None}}
    keys = {"tasks": "take_lid", "backends": ["rlbench", "sapien_stand_in"]}
    keys |= {"arms": arms | {"unguided_ppo": None}, "figures": {"films": None}}
    model = f"model: {{name: gpt-4o, api_base: '{server.address()}'}}\nbudget_usd: 1"
    plan(here, keys, head=f"{model}\nmax_unusable: 1")
    here.run_here()
    episodes = table(here, "manipulation/episodes")
    by_arm = episodes.groupby(["arm", "backend"])[["planned", "success"]].mean()
    assert len(by_arm) == 5 * 2
    assert not by_arm.loc[["model_plan", "model_ppo", "scrambled_plan"]].any(axis=None)
    assert by_arm.loc[("scripted_plan", "rlbench")].tolist() == [1, 1]
    refused = table(here, "manipulation/plans").query("arm == 'model_ppo'")
    assert set(refused["fault"]) == {
        "its answer on sub-tasks was unusable twice: it held no JSON object"
    }
    guidance = table(here, "manipulation/guidance").set_index("arm")
    assert guidance.loc["model_plan", ["fidelity", "unusable_share"]].tolist() == [0, 1]


@pytest.mark.slow
def test_check_resets_and_steps_each_task_and_names_one_that_does_not(project, maniskill):
    keys = {"tasks": list(TASKS), "backends": ["sapien_stand_in", "rlbench"], "arms": NO_MODEL}
    project.experiment(json.dumps({"extends": "smoke", "studies": {"manipulation": keys}}))
    project.write("site/rlbench.py", "")
    project.write("site/pyrep.py", "raise ImportError('libcoppeliaSim.so.1: no such file')")
    printed = project.run("guiderail", "check", fails=True)
    assert printed.count("resets and steps") == 6
    assert "put box (RLBench) does not run: ImportError: libcoppeliaSim.so.1" in printed


def test_asking_for_rlbench_without_it_gives_the_steps_to_install_it(planning, tool, monkeypatch):
    monkeypatch.setitem(sys.modules, "rlbench", None)
    with pytest.raises(GuiderailError, match=r"does not run on this machine: .* CoppeliaSim Edu"):
        plan(planning, {"tasks": "put_box", "backends": "rlbench", "arms": NO_LEARNER})
    with pytest.raises(
        GuiderailError,
        match=r'RLBench is not installed.*pip install "rlbench @ git.*\(4\) give it a display',
    ):
        tool("put_box", "--backend", "RLBench", "--guide", "scripted")


@pytest.mark.slow
def test_without_maniskill_the_rest_runs_and_check_and_the_report_say_why(finished):
    finished.write("site/sitecustomize.py", "import sys\nsys.modules['mani_skill'] = None")
    finished.experiment(SMALL + "      manipulation: {}\n")
    said = "the study manipulation does not run on this machine: ManiSkill is not installed"
    assert said in finished.run("guiderail", "check", fails=True)
    assert f"error: {said}" in finished.run("snakemake", "manipulation", fails=True)
    assert f"warning: {said}" in finished.run("guiderail", "plan")  # DVC's first stage
    assert f"warning: {said}" in finished.run("snakemake", "all")
    report = (finished / "results/mine/report.html").read_text()
    assert "This study did not run</span> ManiSkill is not installed" in report


@pytest.fixture
def tool(planning, monkeypatch):
    """`guiderail manipulation plan`, in this process."""
    monkeypatch.setattr("guiderail.pipeline.runner.fix_arithmetic", lambda *_, **__: None)

    def invoke(*arguments):
        done = CliRunner().invoke(
            app, list(map(str, arguments)), obj=Workspace(), catch_exceptions=False
        )
        assert done.exit_code == 0, done.output
        return done.output

    return invoke


def test_the_plan_command_shows_saves_loads_and_tries_each_mode(planning, tool, maniskill):
    printed = tool("PutBox", "--guide", "scripted", "--episodes", 2, "--out", "a/box.json")
    assert "put box (SAPIEN stand-in): Put the box" in printed
    assert "[top] at box (0, 0, 0), approaching along world -z, closing along box +x" in printed
    assert "side + upright: 2 picked, 2 succeeded in" in printed
    assert "top + upright: 2 picked, 0 succeeded, 2 collision" in printed
    assert read_plan(planning / "a/box.json") == scripted_plan("put_box")
    assert "top + direct: 1 picked, 0 succeeded" in tool(
        "put_box", "--guide", "default", "--episodes", 1
    )
    assert printed.startswith(tool("put-box", "--file", "a/box.json", "--episodes", 0))


@pytest.mark.slow
def test_the_plan_command_shows_a_models_answers_and_its_refusal(planning, tool, server):
    grasp = scripted_plan("take_lid").steps[0].modes[0].model_dump_json()
    chain = [
        '{"sub_tasks": ["grasp \\u001b[2J the lid"]}',
        '{"primitive": "pick", "object": "lid"}',
        '{"modes": [{"name": "knob", "how": "from above"}]}',
    ]
    planning.experiment("{extends: smoke, budget_usd: 1}")
    flags = ("take_lid", "--api-base", server.address(), "--episodes", 0, "--model")
    server.script = [*map(Say, [*chain, grasp])]
    printed = tool(*flags, "gpt-4o")
    assert f"goal poses: knob\n   {grasp}" in printed
    assert "The plan, by: gpt-4o\n1. pick lid\n   [knob] at lid (0, 0, 0)" in printed
    assert "\x1b" not in printed
    shutil.rmtree(planning / "store")
    server.script = [*map(Say, [*chain, *[grasp.replace("lid", "pan")] * 2])]
    with pytest.raises(
        GuiderailError, match=r"the model's plan is refused: .* unknown frame 'pan'"
    ):
        tool(*flags, "gpt-4o")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("put_bx",), "there is no task 'put_bx'; did you mean 'put_box'"),
        (("pick_cube", "--backend", "rlbench"), "pick_cube runs on maniskill, and not on rlbench"),
        (("pick_cube", "--file", "no.json", "--episodes", 0), "no.json: "),
        (("pick_cube", "--file", "a.json", "--guide", "model"), "give --file or --guide"),
        (("pick_cube", "--guide", "scripted", "--out", "Snakefile"), "ends in .json"),
    ],
)
def test_a_command_that_cannot_start_says_why(tool, arguments, message):
    with pytest.raises(GuiderailError, match=message):
        tool(*arguments)
