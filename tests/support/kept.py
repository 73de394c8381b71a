"""The report of `evidence`, from the tables that git keeps. Nothing is trained."""

import gzip
import json
import shutil
from contextlib import chdir

from guiderail.pipeline.config import load_experiment
from guiderail.pipeline.planner import make_plan
from guiderail.pipeline.runner import perform_stage
from guiderail.report.specs import ReportSpec
from support.project import ROOT, Project

FIGURES = ("hanabi/figure/results", "wildfire/figure/help_on_off")


def kept_results(root):
    """A project with those tables and two figures. Gives its report's spec and inputs."""
    project = Project.create(root)
    shutil.copytree(ROOT / "config/experiments", project / "config/experiments", dirs_exist_ok=True)
    results = shutil.copytree(ROOT / "evidence", project / "results/evidence")
    for path in results.rglob("*.gz"):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
    with chdir(root):
        plan = make_plan(load_experiment("evidence"))
        for id in FIGURES:
            perform_stage(plan, plan.nodes[id], as_found=True)
    spec = json.loads(json.dumps(plan.nodes["report"].recipe.settings))
    spec["stages"] = [f"{study}/summary" for study in plan.studies]
    for section in spec["sections"]:
        section["pictures"] = [p for p in section["pictures"] if p["stage"] in FIGURES]
    inputs = {id: results / node.home for id, node in plan.nodes.items()}
    return ReportSpec.model_validate(spec), inputs
