"""`guiderail suite`: the experiment `suite`, for any model."""

import os
import subprocess
import sys
from collections import Counter
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, confirm

from guiderail.cli.experiments import load, print_preflight
from guiderail.errors import GuiderailError
from guiderail.io.text import plain

if TYPE_CHECKING:
    from guiderail.pipeline.plan.config import Experiment
    from guiderail.pipeline.plan.nodes import Plan
    from guiderail.studies.gymnasium.config import GymnasiumConfig

SUITE, STUDY = "suite", "gymnasium"


class Scheduler(StrEnum):
    SNAKEMAKE = "snakemake"
    SLURM = "slurm"
    DVC = "dvc"


def suite(
    model: Annotated[
        str | None,
        Argument(help="As `model` in an experiment. Default: the suite's own.", show_default=False),
    ] = None,
    scheduler: Annotated[
        Scheduler, Option("--with", case_sensitive=False, help="What runs the stages.")
    ] = Scheduler.SNAKEMAKE,
    yes: Annotated[bool, Option("--yes", help="Do not ask before spending money.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Say the cost, and run nothing.")] = False,
) -> None:
    """Measure how well a model teaches on the standard tasks. It says the cost first."""
    from guiderail.io.tables import read_table
    from guiderail.pipeline.cache.receipts import survey
    from guiderail.pipeline.plan.planner import make_plan
    from guiderail.report.display import number

    variables = dict(os.environ)  # the check sets some that suit only this processor
    experiment = _experiment_of(model)
    plan = make_plan(experiment)
    print(_training_in_words(experiment), flush=True)
    preflight = print_preflight(experiment, survey(plan))
    if preflight.problems or dry_run:
        raise Exit(bool(preflight.problems))
    if not yes and any(calls.is_paid for calls in preflight.calls):
        confirm("Run it?", abort=True)
    sys.stdout.flush()
    if status := subprocess.run(_command(plan, scheduler), env=variables, check=False).returncode:
        raise Exit(status)
    path = plan.results / "leaderboard" / f"{STUDY}.csv"
    for row in read_table(path).to_dict("records"):
        print()
        for column, value in row.items():
            print(plain(f"{column:26} {number(value) if isinstance(value, float) else value}"))
    print(f"\nthis row is in {path}, and its card in {path.with_suffix('')}/cards")


def _experiment_of(model: str | None) -> "Experiment":
    """Another model than the suite's own gets a file that extends it, which the user may edit."""
    from guiderail.io.files import write_atomic, yaml_text
    from guiderail.io.shipped import shipped
    from guiderail.pipeline import answering, layout

    layout.enter_project()
    if not (usual := layout.EXPERIMENTS / f"{SUITE}.yaml").exists():
        write_atomic(usual, shipped(usual).read_bytes())
    if _models(experiment := load(SUITE)) == [model] or not model:
        return experiment
    named = answering.named_model(model)
    path = layout.EXPERIMENTS / f"{SUITE}_{named.short_name}.yaml"
    if not path.exists():
        keys = {"name": model} | ({"revision": named.revision} if named.revision else {})
        write_atomic(path, yaml_text({"extends": SUITE, "model": keys}))
        print(f"wrote {path}")
    if _models(experiment := load(path.stem)) != [model]:
        raise GuiderailError(f"{path} is for another model than '{model}'; rename that file")
    return experiment


def _config(experiment: "Experiment") -> "GymnasiumConfig":
    from guiderail.studies.gymnasium.config import GymnasiumConfig

    _, config = experiment.studies.get(STUDY, (None, None))
    if not (isinstance(config, GymnasiumConfig) and config.leaderboard):
        raise GuiderailError(f"'{experiment.name}' needs the study {STUDY}, with `leaderboard`")
    return config


def _models(experiment: "Experiment") -> list[str]:
    return [model.name for model in _config(experiment).model or ()]


def _training_in_words(experiment: "Experiment") -> str:
    runs, steps = Counter[bool](), Counter[bool]()
    for task in _config(experiment).tasks_to_run.values():
        for arm in filter(task.has, task.arms_to_run.values()):
            is_own = arm.guide not in ("none", "scripted")
            runs[is_own] += len(task.seeds)
            steps[is_own] += len(task.seeds) * task.steps
    return (
        f"{experiment.name}: {runs[True]:,} runs of {steps[True]:,} steps in all are this model's "
        f"own; {runs[False]:,} more, of {steps[False]:,} steps, are trained once for all models"
    )


def _command(plan: "Plan", scheduler: Scheduler) -> list[str]:
    from guiderail.pipeline.schedulers import dvc_file

    python = [sys.executable, "-P", "-m"]
    if scheduler is Scheduler.DVC:
        dvc_file.refresh(plan)
        return [*python, "dvc", "repro", str(dvc_file.dvc_path(plan.experiment))]
    profile = ["--profile", "slurm"] if scheduler is Scheduler.SLURM else []
    return [*python, "snakemake", "all", *profile, "--config", f"experiment={plan.experiment}"]
