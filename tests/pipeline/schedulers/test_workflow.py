"""The workflow, as users of Snakemake and DVC expect it."""

import json
import re

import pytest
from ruamel.yaml import YAML

from guiderail.pipeline.plan.nodes import KINDS
from guiderail.pipeline.schedulers import dvc_file
from support.project import ROOT, short


def test_each_kind_of_stage_has_a_rule_by_name_with_its_log():
    rules = (ROOT / "workflow/rules/stages.smk").read_text().split("\nrule run_")[1:]
    assert [rule.partition(":")[0] for rule in rules] == list(KINDS)
    assert all("    log:\n" in rule for rule in rules)
    targets = re.findall(r"^rule (\w+):", (ROOT / "workflow/rules/targets.smk").read_text(), re.M)
    assert targets == list(KINDS)


def test_a_log_outlives_its_deletion_by_snakemake(here, caplog):
    caplog.set_level("INFO", "guiderail")
    log = here / "logs/smoke/say_select/guidance/scripted.log"
    for _ in range(2):
        here.run_here("say_select/guidance/scripted")
        text = log.read_text()
        log.unlink()
    assert text.count("done in") == 2


def test_params_and_plots_are_found_from_the_folder_of_their_dvc_yaml(here):
    root, below = (YAML().load(dvc_file.render(here.plan(), at_root=at)) for at in (True, False))
    assert "config/studies/say_select.yaml" in root["params"]
    assert "../../config/studies/say_select.yaml" in below["params"]
    assert "../../results/smoke/figures/say_select/learning_curves.png" in below["plots"]


@pytest.mark.slow
def test_a_dvc_experiment_on_lambda_reruns_only_the_arms_that_use_it(finished):
    finished.replace("config/experiments/mine.yaml", "unguided: null, ", "")
    finished.run("snakemake", "all")
    for setting in (("user.name", "t"), ("user.email", "t@example.org")):
        finished.run("git", "config", *setting)
    finished.run("git", "add", "-A")
    finished.run("git", "commit", "-qm", "run")
    change = "config/studies/say_select.yaml:lambda=0.01"
    output = finished.run("dvc", "exp", "run", "-S", change, "say_select/summary")
    ran = short(re.findall(r"^> guiderail stage \S+ (\S+)", output, re.MULTILINE))
    arms = ("model", "scrambled")
    assert ran == {"summary", *(f"{kind}/{arm}" for kind in ("train", "evaluate") for arm in arms)}
    assert re.search(r"lambda +0.25 +0.01", finished.run("dvc", "params", "diff"))
    shown = finished.run(
        "dvc", "exp", "show", "--csv", "--drop", ".*", "--keep", "lambda|.*model/score"
    )
    _, workspace, *rows = (line.split(",") for line in shown.split())
    assert [row[-1] for row in rows] == ["0.25", "0.01"]
    assert rows[0][0] != rows[1][0] == workspace[0]
    table = "results/mine/say_select/summary.csv"
    plot = json.loads(finished.run("dvc", "plots", "diff", "--show-vega", "--targets", table))
    assert {point["rev"] for point in plot["data"]["values"]} == {"HEAD", "workspace"}
