"""Projects outside the checkout, which use guiderail and a study as installed packages."""

import json
import re
import shutil

import pandas as pd
import pytest

from guiderail.errors import GuiderailError
from guiderail.io.files import files_under
from guiderail.pipeline import starter
from support.project import ROOT, Project

BANDIT = ROOT / "examples/bandit"


def test_init_overwrites_nothing_and_joins_a_repository(tmp_path):
    outer, inner = Project(tmp_path), Project(tmp_path / "study")
    outer.run("git", "init", "-q")
    inner.write(".gitignore", "mine")
    inner.write("config/models.yaml", "mine")
    with pytest.raises(GuiderailError, match=r"already has config/models\.yaml; nothing was"):
        starter.write_project(inner.root)
    assert files_under(inner.root) == [".gitignore", "config/models.yaml"]
    (inner / "config/models.yaml").unlink()
    starter.write_project(inner.root)
    assert (inner / ".gitignore").read_text() == "mine\n" + (ROOT / ".gitignore").read_text()
    assert not (inner / ".git").exists()
    assert (inner / "slurm/config.yaml").is_file()


@pytest.mark.slow
def test_wheels_give_a_project_in_which_the_example_study_is_found_run_and_reported(
    outside, tmp_path, small_model
):
    project = Project(tmp_path / "mes études (1)")
    project.env = outside.env
    outside.run("guiderail", "init", project.root)
    starter.write_project(tmp_path / "from_checkout")
    for name in files_under(tmp_path / "from_checkout"):
        if not name.startswith(".git/"):
            assert (project / name).read_bytes() == (ROOT / name).read_bytes()
    assert "say_select/figure/listener_policy" in (project / "dvc.yaml").read_text()

    shutil.copy(BANDIT / "bandit.yaml", project / "config/experiments")
    project.replace("config/experiments/bandit.yaml", "SmolLM3-3B", "SmolLM2-135M-Instruct")
    project.write("config/config.yaml", "experiment: bandit")
    project.run("snakemake", "bandit")
    assert project.dvc_repro() == {"leaderboard", "report"}
    project.assert_idle()
    assert "Tool shop" in (project / "results/bandit/report.html").read_text()
    drawn = pd.read_csv(project / "results/bandit/figures/bandit/sweep_fidelity.csv")
    line = drawn[drawn["line"] == "scripted"]
    assert line["fidelity"].iloc[0] == 1
    assert line["fidelity"].is_monotonic_decreasing
    assert line["mean"].is_monotonic_decreasing
    assert "unguided" in set(drawn["arm"])
    curves = pd.read_csv(project / "results/bandit/bandit/curves.csv").query("arm == 'unguided'")
    sales = curves.groupby("step")["sales"].mean()
    assert sales.iloc[-1] > sales.iloc[0] + 0.05


@pytest.mark.slow
def test_from_a_wheel_the_notebook_runs_and_a_blank_project_is_valid(outside, small_model):
    notebook = "frozen_lake.ipynb"
    (outside / "empty").mkdir()
    shutil.copy(ROOT / "examples" / notebook, outside / "empty")
    execute = ("python", "-c", "from nbclient.cli import main; main()", "--inplace")
    outside.run(*execute, f"empty/{notebook}")
    cells = json.loads((outside / "empty" / notebook).read_text())["cells"]
    _, first, _, second, *_ = (cell for cell in cells if cell["cell_type"] == "code")
    shown = "".join(first["outputs"][-1]["data"]["text/html"])
    assert re.search(r"<h3>At 10,000 steps .*<table.*<img", shown, re.DOTALL)
    assert [output["data"] for output in second["outputs"]] == [{"text/plain": ["0"]}]

    project = Project(outside / "blank")
    project.env = outside.env
    outside.run("guiderail", "init", "--blank", project.root)
    assert files_under(project / "config/studies") == ["gymnasium.yaml"]
    assert "mine: config is valid" in project.run("guiderail", "check")


def test_a_broken_plug_in_is_named_and_spoils_nothing_else(project):
    project.write("site/gone-1.dist-info/METADATA", "Name: gone\nVersion: 1\n")
    project.write("site/gone-1.dist-info/entry_points.txt", "[guiderail.studies]\ngone = gone:S\n")
    said = "the study 'gone' cannot be loaded from gone:S: ModuleNotFoundError"
    assert f"warning: {said}" in project.run("guiderail", "--help")
    project.experiment("studies: {gone: {}}")
    assert project.run("guiderail", "check", fails=True).startswith(f"error: {said}")


def test_a_blank_project_has_one_experiment_and_no_papers_files(tmp_path, monkeypatch):
    starter.write_project(tmp_path, blank=True)
    monkeypatch.chdir(tmp_path)
    assert files_under(tmp_path / "prompts") == [
        f"gymnasium/{name}.txt" for name in ("action", "formula", "preferences", "subgoals")
    ]
    assert files_under(tmp_path / "config/experiments") == ["mine.yaml"]
    assert Project(tmp_path).plan().studies == ["gymnasium"]
