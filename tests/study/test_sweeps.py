import re
import shutil
from operator import ne
from types import SimpleNamespace

import pandas as pd
import pytest

from guiderail.errors import GuiderailError
from guiderail.io.files import read_json
from guiderail.io.tables import write_table
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.report import sweep_plots
from guiderail.report.terms import Axis
from guiderail.stats.verdicts import SUMMARY
from support.project import Project


@pytest.fixture
def configure(tmp_path, monkeypatch):
    def load(study, keys, top=""):
        project = Project.create(tmp_path, study)
        monkeypatch.chdir(tmp_path)
        for prompt in (project / "prompts" / study).iterdir():
            shutil.copy(prompt, project / f"prompts/other_{prompt.name}")
        project.experiment(f"extends: smoke\n{top}\nstudies:\n  {study}:\n    {keys}\n")
        experiment = load_experiment("mine")
        config, nodes = experiment.studies[study][1], make_plan(experiment).nodes
        figures = {id.rpartition("/")[2] for id in nodes if "/sweep_" in id}
        return SimpleNamespace(
            project=project, arms=config.arms_to_run, nodes=nodes, figures=figures
        )

    return load


def test_a_list_in_the_study_sweeps_every_arm_that_has_no_value_of_its_own(configure):
    swept = configure("say_select", "{Lambda: [0.1, 1], arms: {scripted: {lambda: 0.3}}}")
    assert {name: arm.strength for name, arm in swept.arms.items()} == {
        "unguided": None,
        "scripted": 0.3,
        **{f"{arm}_lambda_{x}": x for arm in ("model", "blind", "scrambled") for x in (0.1, 1)},
    }
    assert swept.arms["scrambled_lambda_1"].of == "model_lambda_1"
    assert swept.figures == {"sweep_lambda"}


def test_lists_cross_and_a_line_holds_all_else_fixed(configure):
    prompts = "[prompts/say_select/same_number.txt, prompts/other_same_number.txt]"
    keys = f"{{arms: {{model: {{prompt: {prompts}}}}}, figures: {{sweep_model: {{size: [4, 3]}}}}}}"
    swept = configure("say_select", keys, "model: [gpt-4o, o3]\nbudget_usd: 1")
    assert swept.figures == {"sweep_prompt", "sweep_model"}
    figure = swept.nodes["say_select/figure/sweep_model"].recipe.settings
    assert figure["size"] == [4, 3]
    assert figure["series"][1] == {
        "label": "model, prompt other_same_number",
        "arms": {f"model_prompt_other_same_number_{m}": m for m in ("gpt-4o", "o3")},
    }


@pytest.mark.parametrize(
    ("study", "arm", "prompt", "stage"),
    [
        ("hanabi", "model_colour", "compact", "guidance"),
        ("wildfire", "model", "strategy_choice", "train"),
        ("excavation", "model", "partitioning_choice", "guidance"),
        ("manipulation", "model_plan", "choose_part", "guidance"),
    ],
)
def test_every_study_sweeps_a_prompt_and_noise(configure, study, arm, prompt, stage):
    other = f"prompts/other_{prompt}.txt"
    prompts = f"{{{prompt}: [prompts/{study}/{prompt}.txt, {other}]}}"
    swept = configure(study, f"{{prompts: {prompts}, arms: {{{arm}: {{noise: [0, 0.5]}}}}}}")
    assert swept.figures == {f"sweep_{prompt}", "sweep_noise", "sweep_fidelity"}
    name = f"{arm}_noise_0.5_{prompt}_other_{prompt}"
    recipe = swept.nodes[f"{study}/{stage}/{name}"].recipe
    assert other in recipe.files
    assert recipe.settings.get("control", recipe.settings)["noise"] == 0.5
    comparisons = swept.nodes[f"{study}/summary"].recipe.settings["comparisons"]
    primary = {comparison["arm"] for comparison in comparisons if comparison["primary"]}
    assert name not in primary
    assert name.replace("0.5", "0") in primary


def test_a_list_of_lists_gives_schedules_of_lambda_in_hanabi(configure):
    swept = configure("hanabi", "arms: {scripted_rank: {lambda: [0.1, [0.2, 0.1]]}}")
    assert swept.arms["scripted_rank_lambda_0.1"].strength == (0.1,)
    assert swept.arms["scripted_rank_lambda_0.2-0.1"].strength == (0.2, 0.1)
    assert swept.arms["scripted_colour"].searches == ("self", "adaptation")


@pytest.mark.parametrize(
    ("study", "keys", "message"),
    [
        (
            "say_select",
            "arms: {model: {lambda: [1, -1]}}",
            "line 5: studies.say_select.arms.model.lambda: should be greater",
        ),
        ("say_select", "arms: {model: {lambda: []}}", "lambda: a list to sweep needs at least one"),
        ("say_select", "arms: {model: {lambda: [1, 1.0]}}", "two arms would be called"),
        ("say_select", "arms: {unguided: {noise: [0, 1]}}", "noise: an unguided arm has no"),
        ("say_select", f"lambda: {list(range(201))}", "give 201 arms, past the limit of 200"),
        ("say_select", "figures: {sweep_noise: {}}", "sweep_noise: unknown figure"),
        ("wildfire", "arms: {model: {prompts: {rul: a}}}", "rul: unknown key; did you mean 'rule'"),
        ("wildfire", "arms: {model: {prompts: {rule: a}}}", "prompts.rule: there is no file 'a'"),
        (
            "hanabi",
            "prompts: {yes_no: [prompts/hanabi/yes_no.txt, prompts/other_yes_no.txt]}",
            "prompts.yes_no: is swept, but no arm asks with this prompt",
        ),
    ],
)
def test_a_fault_in_a_sweep_is_named(configure, study, keys, message):
    with pytest.raises(GuiderailError, match=re.escape(message)):
        configure(study, keys)


@pytest.mark.parametrize(
    ("keys", "read", "unread"),
    [
        ("questions: text, exact: false", "partitioning", "partitioning_exact"),
        ("questions: text, interventions: none", "delegation_no_intervention", "delegation"),
        ("questions: text, delegator: rule, exact: true", "partitioning_exact", "excavator_action"),
        ("partition: manual", "delegation_choice", "partitioning_choice"),
        ("force: operator", "excavator_choice", "delegation_choice"),
    ],
)
def test_excavation_sweeps_only_a_prompt_that_the_arm_reads(configure, keys, read, unread):
    swept = configure("excavation", f"arms: {{x: {{guide: model, {keys}}}}}")

    def plan(prompt):
        both = f"[prompts/excavation/{prompt}.txt, prompts/other_{prompt}.txt]"
        arm = f"{{guide: model, {keys}, prompts: {{{prompt}: {both}}}}}"
        swept.project.experiment(f"extends: smoke\nstudies: {{excavation: {{arms: {{x: {arm}}}}}}}")
        return make_plan(load_experiment("mine"))

    assert f"excavation/figure/sweep_{read}" in plan(read).nodes
    with pytest.raises(GuiderailError, match=f"prompts.{unread}: is swept, but no arm asks"):
        plan(unread)


@pytest.mark.parametrize("study", ["say_select", "excavation", "manipulation"])
def test_more_noise_changes_more_guidance(configure, study):
    """What one level of noise corrupts, a higher one corrupts alike."""
    swept = configure(study, "{seeds: 8, arms: {x: {guide: scripted, noise: [1e-9, 0.2, 1]}}}")
    ids = [f"{study}/guidance/x_noise_{noise}" for noise in (1e-9, 0.2, 1)]
    swept.project.run_here(*swept.nodes[ids[0]].needs.values(), *ids)
    receipts = (read_json(swept.project / "results/mine" / id / "receipt.json") for id in ids)
    clean, some, full = (list(receipt["outputs"].values()) for receipt in receipts)
    assert 0 < sum(map(ne, clean, some)) < sum(map(ne, clean, full))


@pytest.mark.parametrize(("key", "marks"), [("lambda", [0.01, 1]), ("model", ["gpt-4o", "o3"])])
def test_the_figure_places_each_arm_in_each_task(configure, tmp_path, key, marks):
    swept = configure("say_select", "lambda: [0.01, 1]", "model: [gpt-4o, o3]\nbudget_usd: 1")
    settings = Axis.model_validate(swept.nodes[f"say_select/figure/sweep_{key}"].recipe.settings)
    rows = [
        ("say_select", task, "jax", "", arm, "intuitive", 3, at, at - 1, at + 1)
        for task in "ab"
        for at, arm in enumerate(swept.arms)
    ]
    write_table(tmp_path / "summary.csv", pd.DataFrame(rows, columns=SUMMARY))
    write_table(tmp_path / "guidance.csv", pd.DataFrame({"arm": list(swept.arms), "fidelity": 1}))
    sweep_plots.run(SimpleNamespace(settings=settings, inputs={"tables": tmp_path}, out=tmp_path))
    drawn = pd.read_csv(tmp_path / "figure.csv").set_index(["task", "arm"])
    ends = [("b", "model_lambda_0.01_gpt-4o"), ("b", "model_lambda_1_o3")]
    assert drawn.loc[ends, key].tolist() == marks
    assert drawn.loc[ends, "mean"].tolist() == [list(swept.arms).index(arm) for _, arm in ends]
    assert pd.isna(drawn.loc[("a", "unguided"), key])
