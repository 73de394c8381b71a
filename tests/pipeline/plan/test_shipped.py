import sys

import pytest

from guiderail.pipeline.plan.config import chosen_experiment, load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.pipeline.schedulers.dvc_file import render
from support.project import ROOT


@pytest.fixture(autouse=True)
def _in_the_repository(monkeypatch):
    monkeypatch.chdir(ROOT)


def test_the_committed_dvc_yaml_is_the_generated_one():
    plan = make_plan(load_experiment(chosen_experiment()))
    assert (ROOT / "dvc.yaml").read_text() == render(plan, at_root=True), "run `guiderail plan`"


@pytest.mark.parametrize(
    ("name", "trainings"),
    [
        ("smoke", 31),
        ("laptop", 31),
        ("paper", 745),
        ("hanabi_search", 5),
        ("excavation_long", 2),
        ("manipulation_bc", 6),
        ("manipulation_box", 3),
        ("manipulation_stack", 3),
        ("manipulation_td3", 3),
        ("wildfire_baseline", 90),
    ],
)
def test_every_shipped_experiment_plans(name, trainings):
    nodes = make_plan(load_experiment(name)).nodes.values()
    assert sum(node.kind == "train" for node in nodes) == trainings


def test_paper_has_five_seeds_and_its_rehearsal_has_each_kind_of_stage():
    paper, rehearsal = map(load_experiment, ("paper", "rehearsal"))
    assert min(len(config.seeds) for _, config in paper.studies.values()) >= 5
    wanted, rehearsed = (
        {n.recipe.run for n in make_plan(e).nodes.values()} for e in (paper, rehearsal)
    )
    # test_pretrained.py runs these, on a stand-in for the authors' archive.
    imports = {
        f"guiderail.studies.hanabi.learning.pretrained.importing:{f}"
        for f in ("everything", "adopt")
    }
    assert wanted - rehearsed == imports


@pytest.mark.parametrize(
    "command", [("guiderail", "--help"), pytest.param(("snakemake", "-n"), marks=pytest.mark.slow)]
)
def test_planning_and_help_import_nothing_heavy(project, command):
    project.experiment("{extends: smoke, studies: {hanabi: {}, excavation: {}, manipulation: {}}}")
    output = project.run(sys.executable, "-X", "importtime", "-m", *command)
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert "guiderail.errors" in imported
    assert not imported & {"jax", "torch", "litellm", "transformers", "matplotlib"}
