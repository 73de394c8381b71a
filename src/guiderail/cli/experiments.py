"""Commands on an experiment and its stages."""

import logging
import shlex
import sys
from contextlib import chdir, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from uuid import uuid4

from typer import Argument, Exit, Option

from guiderail.errors import GuiderailError
from guiderail.io.text import plain

if TYPE_CHECKING:
    from guiderail.pipeline.cache.receipts import Status
    from guiderail.pipeline.plan.config import Experiment
    from guiderail.pipeline.plan.nodes import Plan
    from guiderail.pipeline.plan.preflight import Preflight
    from guiderail.pipeline.reads.watch import Watch

ExperimentName = Annotated[
    str | None, Argument(help="Default: the one that config/config.yaml names.", show_default=False)
]
PlanFile = Annotated[
    Path | None, Option("--plan", help="A frozen plan to use in place of config as it is now.")
]


def load(name: str | None) -> "Experiment":
    from guiderail.pipeline import layout
    from guiderail.pipeline.plan import config

    layout.enter_project()
    return config.load_experiment(name or config.chosen_experiment())


def load_plan(name: str | None, file: Path | None = None) -> "Plan":
    from guiderail.pipeline import layout
    from guiderail.pipeline.plan.nodes import Plan

    if file is None:
        from guiderail.pipeline.plan.planner import make_plan

        return make_plan(load(name))
    frozen = Plan.read(file)
    if name not in (None, frozen.experiment):
        raise GuiderailError(f"{file} is a plan of '{frozen.experiment}', not of '{name}'")
    layout.enter_project()
    return frozen


def watched_plan(name: str | None, file: Path | None = None) -> tuple["Plan", "Watch"]:
    """Config may load the user's modules, which a stage then uses without loading them again."""
    from guiderail.pipeline import layout
    from guiderail.pipeline.plan.config import chosen_experiment
    from guiderail.pipeline.reads.watch import Watch

    file = file and file.absolute()
    layout.enter_project()
    layout.expose_modules()
    watch = Watch(layout.PROJECT, name := name or chosen_experiment())
    with nullcontext() if file else watch.watching():
        return load_plan(name, file), watch


def init(
    folder: Annotated[Path, Argument(help="It is made if it is not there.")],
    blank: Annotated[
        bool, Option("--blank", help="Only what your own environment needs, and no paper's study.")
    ] = False,
) -> None:
    """Write a project that uses this installed package: Snakefile, config, prompts and DVC."""
    from guiderail.pipeline import starter

    starter.write_project(folder, blank=blank)
    with chdir(folder):
        plan()
    target = "all" if blank else "say_select"
    print(plain(f"wrote a project; try: cd {shlex.quote(str(folder))} && snakemake {target}"))
    if blank:
        print("for your own environment, edit config/experiments/mine.yaml and my_task.py")


def upgrade() -> None:
    """Bring a project that an earlier guiderail wrote up to date. Your own edits stay."""
    from guiderail.pipeline import layout
    from guiderail.pipeline.upgrade import upgrade_project

    layout.enter_project()
    for file in upgrade_project():
        print(f"updated {file}")
    plan()
    print("to keep finished runs as done, run `guiderail accept`")


def check(experiment: ExperimentName = None) -> None:
    """Validate config, prompts and keys. List what is stale and why, and the calls to expect."""
    from guiderail.pipeline.cache.receipts import survey
    from guiderail.pipeline.plan.planner import make_plan

    loaded = load(experiment)
    status = survey(make_plan(loaded))
    todo = {id: s.reason for id, s in status.items() if s.reason}
    print(
        f"{loaded.name}: config is valid; {len(todo):,} of {counted(len(status), 'stage')} to run"
    )
    width = max(map(len, todo), default=0)
    for id, reason in todo.items():
        print(plain(f"  {id:{width}}  {reason}"))
    raise Exit(bool(print_preflight(loaded, status).problems))


def print_preflight(loaded: "Experiment", status: dict[str, "Status"]) -> "Preflight":
    from guiderail.pipeline.cache.receipts import accept_hint
    from guiderail.pipeline.plan.preflight import run_preflight
    from guiderail.pipeline.runner import prepare_process

    prepare_process()
    preflight = run_preflight(loaded, status)
    for calls in preflight.calls:
        more = f", and those that {counted(len(calls.unforeseen), 'stage')} will make as they go"
        print(
            f"{calls.model.name}: {counted(len(calls.new), 'call')} to make "
            f"({len(calls.stored):,} stored), about {calls.input_tokens:,} tokens and "
            f"${calls.usd:.4f}{more if calls.unforeseen else ''}"
        )
    if not preflight.calls:
        print("no model calls to make")
    if loaded.asking.budget_usd is not None:
        print(f"budget: ${preflight.spent_usd:.4f} of ${loaded.asking.budget_usd:g} spent")
    notes = [*preflight.notes, *filter(None, [accept_hint(status)])]
    found = {"note": notes, "warning": preflight.warnings, "problem": preflight.problems}
    for kind, lines in found.items():
        for line in lines:
            print(plain(f"{kind}: {line}"))
    return preflight


def wandb(
    project: Annotated[str, Option(help="Its name in Weights & Biases.")],
    experiment: ExperimentName = None,
) -> None:
    """Send a finished experiment's curves and verdicts to Weights & Biases."""
    from guiderail.io.tables import read_table
    from guiderail.pipeline.cache.receipts import survey
    from guiderail.report.weights_and_biases import log_to_wandb

    status = survey(planned := load_plan(experiment))
    for study in (study for study in planned.studies if not status[f"{study}/summary"].done):
        raise GuiderailError(f"the results of {study} are not up to date; run the experiment first")
    for study in planned.studies:
        files = (planned.results / study).glob("*.csv")
        log_to_wandb({file.stem: read_table(file) for file in files}, project)
        print(f"logged {study}")


def plan(
    experiment: ExperimentName = None,
    record: Annotated[
        bool, Option("--record", help="Also put finished stages in dvc.lock.")
    ] = False,
    stop_if_changed: Annotated[bool, Option("--stop-if-changed", hidden=True)] = False,
) -> None:
    """Write an experiment's dvc.yaml."""
    from guiderail.pipeline.schedulers import dvc_file, dvc_lock

    made = load_plan(experiment)
    if record:
        dvc_lock.record(made)
        return
    sys.stderr.writelines(made.warnings)
    changed, path = dvc_file.refresh(made), dvc_file.dvc_path(made.experiment)
    if changed and stop_if_changed:
        raise GuiderailError(f"the stages changed, so {path} was rewritten; run `dvc repro` again")
    print(f"{path} is up to date, with {counted(len(made.nodes), 'stage')}")


def stage(
    experiment: Annotated[str, Argument(help="Its name.")],
    id: Annotated[str, Argument(help="As `guiderail check` lists it: say_select/train/model.")],
    plan: PlanFile = None,
    as_found: Annotated[
        bool, Option("--as-found", help="Take the inputs on disk, even if they are stale.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Make every run afresh, and take none from the store.")
    ] = False,
    failures: Annotated[Path | None, Option(hidden=True)] = None,
) -> None:
    """Run one stage, and no other. Snakemake and DVC call this."""
    from guiderail.pipeline.logs import link_log
    from guiderail.pipeline.partial_report import REPORT_FOLLOWS, after_stage, verdict_lines
    from guiderail.pipeline.runner import perform_stage, prepare_process
    from guiderail.pipeline.schedulers.failures import Failures
    from guiderail.pipeline.schedulers.forcing import forcing_dvc, under_dvc
    from guiderail.pipeline.schedulers.supervisor import supervised
    from guiderail.pipeline.schedulers.terminal import sharing_progress

    made, watch = watched_plan(experiment, plan)
    node = made.node(id)
    logging.basicConfig(format=f"{node.id}: %(message)s", force=True)
    with suppress(OSError):  # even for a job that only repeats a refusal; `run_stage` names a fault
        link_log(made, node)
    forced_by = str(failures or uuid4()) if force else forcing_dvc()
    try:
        with Failures(failures).noting(node) if failures else nullcontext(), supervised():
            with sharing_progress(failures, node) if failures else nullcontext():
                prepare_process(node)
                with watch.watching():
                    perform_stage(made, node, watch, as_found=as_found, forced_by=forced_by)
            follows = (failures / REPORT_FOLLOWS).exists() if failures else under_dvc()
            after_stage(made, node, report_follows=follows)
            if node.kind == "report" and not failures:  # Snakemake prints these as it ends
                print(*map(plain, verdict_lines(made, made.studies)), sep="\n")
    except GuiderailError as error:
        raise GuiderailError(f"{node.id}: {error}") from None


def report(experiment: ExperimentName = None) -> None:
    """Write a report on the studies that have finished, and say what stopped the others."""
    from guiderail.pipeline.partial_report import write_report

    print(write_report(load_plan(experiment)))


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
