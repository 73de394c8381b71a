"""Projects outside the checkout, which use guiderail and a study as installed packages."""

import os
import shutil
import sys
import sysconfig
import zipfile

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
    tmp_path, small_model
):
    """The environment has the two wheels of its own, and borrows only the libraries."""
    outside, venv = Project(tmp_path), tmp_path / "venv"
    outside.run(sys.executable, "-m", "venv", "--without-pip", venv)
    site = next(venv.glob("lib/*/site-packages"))
    for library in os.scandir(sysconfig.get_path("purelib")):
        if "guiderail" not in library.name:
            (site / library.name).symlink_to(library.path)
    for source in (ROOT, BANDIT):
        Project(source).run("hatchling", "build", "--target", "wheel", "--directory", tmp_path)
    for wheel in tmp_path.glob("*.whl"):
        zipfile.ZipFile(wheel).extractall(site)
    for program in ("guiderail", "snakemake", "dvc"):
        outside.write(f"venv/bin/{program}", f'#!/bin/sh\nexec python -P -m {program} "$@"')
        (venv / "bin" / program).chmod(0o755)
    project = Project(tmp_path / "mes études (1)")
    outside.env = project.env = {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    outside.run("guiderail", "init", project.root)
    starter.write_project(tmp_path / "from_checkout")
    for name in files_under(tmp_path / "from_checkout"):
        if not name.startswith(".git/"):
            assert (project / name).read_bytes() == (ROOT / name).read_bytes()
    assert "say_select/figure/listener_policy" in (project / "dvc.yaml").read_text()

    shutil.copy(BANDIT / "bandit.yaml", project / "config/experiments")
    project.replace("config/experiments/bandit.yaml", "360M", "135M")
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


def test_a_broken_plug_in_is_named_and_spoils_nothing_else(project):
    project.write("site/gone-1.dist-info/METADATA", "Name: gone\nVersion: 1\n")
    project.write("site/gone-1.dist-info/entry_points.txt", "[guiderail.studies]\ngone = gone:S\n")
    said = "the study 'gone' cannot be loaded from gone:S: ModuleNotFoundError"
    assert f"warning: {said}" in project.run("guiderail", "--help")
    project.experiment("studies: {gone: {}}")
    assert project.run("guiderail", "check", fails=True).startswith(f"error: {said}")
