"""`guiderail accept`, in a project or on a folder of `guiderail.run`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from guiderail.cli.experiments import counted, watched_plan
from guiderail.errors import GuiderailError
from guiderail.io.text import plain

if TYPE_CHECKING:
    from guiderail.pipeline.plan.nodes import Node, Plan
    from guiderail.pipeline.reads.record import Reads


def accept(
    experiment: Annotated[
        str | None,
        Argument(
            help="Or a `folder` of `guiderail.run`. Default: the one that config.yaml names.",
            show_default=False,
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List them, and change nothing.")] = False,
) -> None:
    """Keep finished runs as done, after a change of code or packages that you know is harmless.

    Changed settings, prompts, models, data and variables are never accepted.
    """
    from guiderail.pipeline import layout
    from guiderail.pipeline.cache.accepting import Acceptance
    from guiderail.pipeline.runner import prepare_process, reads_of

    def trial(node: "Node") -> "Reads":
        prepare_process(node)
        with watch.watching():
            return reads_of(made, node, watch)

    if from_python := bool(experiment and Path(experiment, layout.OUTPUT_MARK).exists()):
        made = _plan_in_folder(Path(str(experiment)))
    else:
        made, watch = watched_plan(experiment)
    acceptance = Acceptance(made, dry_run, None if from_python else trial)
    with nullcontext() if dry_run else layout.sole_run(made.experiment, made.folders):
        acceptance.accept()
    kept, refused = acceptance.kept, acceptance.refused
    verb = "would keep" if dry_run else "kept"
    runs = sum(len(stage.seeds) for stage in kept.values())
    print(
        f"{made.experiment}: {verb} {counted(len(kept), 'stage')}, with {counted(runs, 'run')}"
        if kept
        else f"{made.experiment}: there is no change of code or packages to accept"
    )
    width = max(map(len, [*kept, *refused]), default=0)
    for id, stage in kept.items():
        seeds = f"seeds {', '.join(map(str, stage.seeds))}" if stage.seeds else ""
        only = "" if stage.whole else ", for when it runs again with the same inputs"
        print(plain(f"  {id:{width}}  {'; '.join(filter(None, [seeds + only, stage.changes]))}"))
    if refused:
        print(f"not accepted, so {counted(len(refused), 'stage')} will run again:")
    for id, why in refused.items():
        print(plain(f"  {id:{width}}  {why}"))
    if kept and not dry_run and from_python:
        print("the next call of `guiderail.run` makes the tables and the report again")
    elif kept and not dry_run:
        _finish_accepting(made)


def _plan_in_folder(root: Path) -> "Plan":
    """As the last call of `guiderail.run` left it."""
    from guiderail.pipeline import layout
    from guiderail.pipeline.plan.nodes import Plan

    for file in root.glob(f"{layout.RESULTS}/*/plan/plan.json"):
        return Plan.read(file).model_copy(update={"folders": layout.Folders(root.absolute())})
    raise GuiderailError(f"{root} has no plan; give `accept=True` to `guiderail.run` instead")


def _finish_accepting(plan: "Plan") -> None:
    """Write the report if it alone is left, and tell DVC."""
    from guiderail.pipeline.cache.receipts import survey
    from guiderail.pipeline.reads.watch import Watch
    from guiderail.pipeline.runner import perform_stage
    from guiderail.pipeline.schedulers import dvc_lock

    left = [id for id, status in survey(plan).items() if not status.done]
    if left == ["report"]:
        with Watch(plan.folders, plan.experiment).watching() as watch:
            perform_stage(plan, plan.nodes[left.pop()], watch)
    try:
        dvc_lock.record(plan)
    except GuiderailError as error:
        print(plain(f"warning: {error}"), file=sys.stderr)
    if left:
        print(f"run the pipeline for the {counted(len(left), 'stage')} left, with the report")
