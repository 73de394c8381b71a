"""The report of `evidence`, from made-up scores that give every outcome. Nothing is trained."""

import json
import shutil
from contextlib import chdir
from itertools import product
from pkgutil import resolve_name
from types import SimpleNamespace

import numpy as np
import pandas as pd

from guiderail.io.tables import write_table
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.report import summary
from guiderail.report.specs import ReportSpec
from support.project import ROOT, Project

FIGURES = ("hanabi/figure/results", "wildfire/figure/help_on_off")
# An arm's level is 0.5, unless it is scripted or is listed here.
LEVELS = {
    "say_select": {"model": 0.9},
    "hanabi": {"model_colour": 0.5, "model_rank": 0.7, "blind_rank": 0.9},
    "wildfire": {"model": 0.2, "scripted": 0.2},
    "excavation": {"model": 0.2, "model_partition": [0.1, 0.9, 0.7]},
    "manipulation": {
        "model_ppo": 0.9,
        "scrambled_ppo": [0.2, 0.5, 0.9, 0.4, 0.6],
    },
}
BY_TASK = {("put_box", "scrambled_ppo"): 0.5}


def episodes_of(spec):
    random, rows = np.random.default_rng(0), []
    conditions = dict.fromkeys(one.condition or "" for one in spec.comparisons if one.primary)
    for arm in spec.arms:
        level = LEVELS[spec.study].get(arm.name, 0.9 if arm.guide == "scripted" else 0.5)
        tasks = dict.fromkeys(task for own in arm.seeded.values() for task in own)
        for task, condition, seed in product(tasks or [spec.study], conditions, range(20)):
            own = BY_TASK.get((task, arm.name), level)
            value = np.resize(own, 20)[seed] + random.normal(0, 0.02)
            row = {
                metric.name: value > 0.7 if metric.yes_or_no else value for metric in spec.metrics
            }
            place = {"task": task, "backend": "jax", "condition": condition, "arm": arm.name}
            rows.append(place | {"seed": seed} | {name: float(x) for name, x in row.items()})
    if spec.study == "wildfire":  # its figure has a line for each pilot that learns nothing
        unguided = [row for row in rows if row["arm"] == "unguided"]
        rows += [
            row | {"arm": f"{kind}_pilot"} for kind in ("random", "scripted") for row in unguided
        ]
    return pd.DataFrame(rows)


def summarise(spec, results):
    """As the summary stage does, with the provenance of the one that git keeps."""
    folder = results / spec.study
    write_table(folder / "made_up/episodes.csv", episodes_of(spec))
    inputs = dict.fromkeys((id for arm in spec.arms for id in arm.stages), folder / "made_up")
    own = spec.model_copy(update={"evaluations": tuple(inputs)[:1]})
    summary.run(SimpleNamespace(settings=own, inputs=inputs, out=folder))
    shutil.copytree(ROOT / "evidence/say_select/summary", folder / "summary")
    for stage in {stage for arm in spec.arms for stage in arm.seeded}:  # for what more seeds cost
        (results / stage).mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / "summary/provenance.json", results / stage)


def draw(node, results):
    settings = resolve_name(node.recipe.settings_class).model_validate(node.recipe.settings)
    (out := results / node.id).mkdir(parents=True)
    job = SimpleNamespace(settings=settings, inputs={"tables": results / node.study}, out=out)
    resolve_name(node.recipe.run)(job)
    (results / node.home).mkdir(parents=True)
    shutil.copy(out / "figure.png", results / node.home / node.public["figure.png"])


def made_up_results(root):
    """A project with those tables and two figures. Gives its report's spec and inputs."""
    project = Project.create(root)
    shutil.copytree(ROOT / "config/experiments", project / "config/experiments", dirs_exist_ok=True)
    results = project / "results/evidence"
    with chdir(root):
        plan = make_plan(load_experiment("evidence"))
        spec = json.loads(json.dumps(plan.nodes["report"].recipe.settings))
        for section in ReportSpec.model_validate(spec).sections:
            summarise(section.summary, results)
        for id in FIGURES:
            draw(plan.nodes[id], results)
    spec["stages"] = [f"{study}/summary" for study in plan.studies]
    for section in spec["sections"]:
        section["pictures"] = [p for p in section["pictures"] if p["stage"] in FIGURES]
    inputs = {id: results / node.home for id, node in plan.nodes.items()}
    return ReportSpec.model_validate(spec), inputs
