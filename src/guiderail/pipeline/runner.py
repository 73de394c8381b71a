"""Runs one stage. It never orders, retries or starts others: Snakemake and DVC do that."""

import logging
import os
import shutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

from guiderail.errors import GuiderailError
from guiderail.io.files import (
    digest,
    empty_folder,
    file_digest,
    files_under,
    json_text,
    write_atomic,
    write_if_changed,
)
from guiderail.io.locks import in_turn
from guiderail.io.progress import NOTICE
from guiderail.io.shipped import shipped
from guiderail.llm.client import Client
from guiderail.llm.source import Holder, Source
from guiderail.llm.store.answers import Store
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.transcript import TRANSCRIPT, transcripts_under
from guiderail.pipeline import layout
from guiderail.pipeline.arithmetic import fix_arithmetic
from guiderail.pipeline.cache.provenance import Stopwatch, processor_features, read_provenance
from guiderail.pipeline.cache.receipts import Receipt, recipe_changes
from guiderail.pipeline.early_stopping import after_look, note_design
from guiderail.pipeline.logs import logged
from guiderail.pipeline.plan.nodes import KEPT_KINDS, NOT_STALE, SHIPPED, Node, Plan
from guiderail.pipeline.reads.digests import content_digest, data_digest
from guiderail.pipeline.reads.record import Present, Reads, what_changed
from guiderail.pipeline.reads.watch import Watch
from guiderail.pipeline.runs import AllRunsTaken, Runs, require_same_data
from guiderail.pipeline.schedulers.failures import explaining
from guiderail.pipeline.schedulers.gpus import own_gpus
from guiderail.report.terms import caption_in
from guiderail.study import Job

CAPTION = "figure.txt"
AGAIN = "start the run again"

log = logging.getLogger(__name__)


def perform_stage(
    plan: Plan,
    node: Node,
    watch: Watch,
    *,
    as_found: bool = False,
    forced_by: str | None = None,
    holder: Holder | None = None,
) -> None:
    """With `as_found`, inputs from other settings are taken, and the stage then stays stale.

    `forced_by` names a call that wants every run made afresh. With a `holder`, the stage loads no
    embedded model of its own.
    """
    with _working(plan, node) as work:
        clock, parents = Stopwatch(node), _parents(plan, node, watch.present, as_found)
        # The old transcript may be the only copy of its answers, and is about to be replaced.
        Store(plan.folders.answers).refill(transcripts_under(plan.folder(node)))
        source = source_for(plan, node, holder) if node.model else None
        with source or nullcontext():
            reads, runs = _perform(plan, node, parents, work, watch, source, forced_by)
        if source:
            source.review_stage(work / "out")
        before = Receipt.last(plan, node), read_provenance(plan.folder(node))
        outputs = _publish(plan, node, work / "out")
        if source:
            source.published(plan.folder(node))
        receipt = Receipt(
            lineage=node.recipe.lineage({name: parent.lineage for name, parent in parents.items()}),
            recipe=node.recipe,
            reads=reads,
            inputs={name: parent.outputs_digest for name, parent in parents.items()},
            outputs=outputs,
        )
        provenance = clock.provenance(reads, runs=runs)
        # A figure or a table that comes out the same leaves DVC nothing to record.
        same = node.kind not in KEPT_KINDS and before[0] == receipt and before[1]
        write_atomic(plan.folder(node) / layout.PROVENANCE, json_text(same or provenance))
        receipt.write(plan, node)
        if plan.folders == layout.PROJECT:
            write_if_changed(plan.note(node), NOT_STALE)
        watch.warn_of(reads.programs)
        log.info("done in %.1f s", provenance["seconds"])


def help_with_stage(plan: Plan, node: Node, watch: Watch, *, holder: Holder | None = None) -> None:
    """Train those runs of a stage that the process which performs it has not yet come to."""
    with logged(plan, node), explaining(node), TemporaryDirectory() as work:
        source = source_for(plan, node, holder) if node.model else None
        with source or nullcontext(), suppress(AllRunsTaken):
            parents = _parents(plan, node, watch.present)
            _perform(plan, node, parents, Path(work), watch, source, helping=True)


def reads_of(plan: Plan, node: Node, watch: Watch) -> Reads:
    """Run a stage that asks no model, only to see what it reads."""
    with _working(plan, node) as work:
        return _perform(plan, node, _parents(plan, node, watch.present, True), work, watch)[0]


def prepare_process(node: Node | None = None) -> None:
    """For a process that is there to run this stage or, with none, to try the environments."""
    fix_arithmetic(*(node.recipe.threads, node.recipe.gpu) if node else (1, False))
    # Arms share their compiled programs. These suit only the kind of processor that made them.
    compiled = layout.STORE / "compiled" / digest(processor_features())[:16]
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(compiled))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


@contextmanager
def _working(plan: Plan, node: Node) -> Iterator[Path]:
    """Gives an empty folder."""
    work = plan.folders.work / plan.experiment / node.id
    lock = plan.folders.store / "locks" / "stages" / plan.experiment / f"{node.id}.lock"
    with (
        logged(plan, node),
        explaining(node),
        in_turn(lock, "another job that is running this stage"),
        own_gpus(node.resources.gpus),
    ):
        yield empty_folder(work)
        shutil.rmtree(work)


def _perform(
    plan: Plan,
    node: Node,
    parents: dict[str, Receipt],
    work: Path,
    watch: Watch,
    source: Source | None = None,
    forced_by: str | None = None,
    helping: bool = False,
) -> tuple[Reads, dict[int, dict[str, Any]]]:
    """Call the stage's function. Gives what it read, and the provenance of each run."""
    (out := work / "out").mkdir()
    files = {
        Path(p): work / "files" / str(i) / Path(p).name for i, p in enumerate(node.recipe.files)
    }
    _require_planned(node, files)
    if not (wanted := after_look(plan, node)):
        return Reads(), {}
    node = wanted
    with _no_exit():
        client = partial(Client, source)
        model = client(work / "journal.jsonl")
        runs = Runs(plan, node, parents, out, client, watch, forced_by, helping)
        function = resolve_name(node.recipe.run)
        settings = resolve_name(node.recipe.settings_class).model_validate(node.recipe.settings)
        inputs = {name: plan.results / plan.nodes[n].home for name, n in node.needs.items()}
        job = Job(
            settings=settings,
            inputs=inputs,
            files=files,
            out=out,
            model=model,
            each_seed=runs.each_seed,
        )
        function(job)
    model.save_transcript(out / TRANSCRIPT)
    note_design(plan, node, out)
    if CAPTION in node.public:
        (out / CAPTION).write_text(caption_in(out, node.caption) + "\n", "utf-8")
    require_same_data(node)
    return runs.reads | watch.reads(), runs.provenance


@contextmanager
def _no_exit() -> Iterator[None]:
    """`sys.exit()` in a stage would end the job with status 0, and no result."""
    try:
        yield
    except SystemExit as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise GuiderailError(
            f"{Path(place.filename).name}, line {place.lineno}, called sys.exit"
            f"({'' if error.code is None else repr(error.code)}) before the stage was done"
        ) from None


def source_for(plan: Plan, node: Node, holder: Holder | None = None) -> Source:
    assert node.model
    answers, results = plan.folders.answers, plan.folders.results
    stores = Store(answers), Ledger(answers, plan.folders.ledger or plan.experiment)
    return Source(
        node.model,
        plan.asking,
        *stores,
        results=results,
        threads=node.recipe.threads,
        holder=holder,
    )


def _parents(
    plan: Plan, node: Node, present: Present, as_found: bool = False
) -> dict[str, Receipt]:
    parents = {}
    for name, id in node.needs.items():
        receipt = Receipt.read(plan.receipt(plan.nodes[id]))
        fault = receipt.damaged(plan.results) if receipt else "it has not run"
        if receipt and not fault and not as_found:
            code = receipt.reads.only("code", "packages")  # a file may change in every run
            fault = recipe_changes(plan.nodes[id], receipt) or present.changes(code)
        if fault or not receipt:
            raise GuiderailError(f"it needs {id}, which is not up to date ({fault}); {AGAIN}")
        parents[name] = receipt
    return parents


def _require_planned(node: Node, copies: dict[Path, Path]) -> None:
    """Settings are frozen in the plan. Files cannot be, so they are checked."""
    for path, copy in copies.items():
        name = path.as_posix()
        source = shipped(name.removeprefix(SHIPPED)) if name.startswith(SHIPPED) else path
        if source.is_file():
            copy.parent.mkdir(parents=True)
            shutil.copyfile(source, copy)
    recipe = node.recipe
    now = {
        "files": {path.as_posix(): content_digest(copy) for path, copy in copies.items()},
        "data": {name: data_digest(Path(name)) for name in recipe.data},
    }
    if changes := what_changed(recipe, recipe.model_copy(update=now)):
        raise GuiderailError(f"since the run was planned, {changes}; {AGAIN}")


def _publish(plan: Plan, node: Node, out: Path) -> dict[str, str]:
    """Put a finished job's files in place of the old ones. Gives their digests."""
    written = files_under(out)
    if missing := sorted(node.public.keys() - set(written)):
        raise GuiderailError(f"{node.recipe.run} did not write {', '.join(missing)}")
    plan.receipt(node).unlink(missing_ok=True)
    if node.kind == "train":
        _keep_replaced(plan, node, out)
    elif node.kind == "report":
        (plan.results / layout.PARTIAL_REPORT).unlink(missing_ok=True)
    empty_folder(plan.folder(node))
    outputs = {}
    for name in written:
        place = Path(node.home, node.public[name]) if name in node.public else Path(node.id, name)
        outputs[place.as_posix()] = file_digest(out / name)
        (plan.results / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(out / name, plan.results / place)
    return outputs


def _keep_replaced(plan: Plan, node: Node, out: Path) -> None:
    """Trained runs that new ones would overwrite. Their copy in the store may have been deleted."""
    folder = plan.folder(node)
    old = {n: file_digest(folder / n) for n in files_under(folder) if n != layout.PROVENANCE}
    if any(not (out / n).is_file() or file_digest(out / n) != old[n] for n in old):
        kept = plan.folders.store / "replaced" / plan.experiment / node.id / digest(old)[:12]
        shutil.copytree(folder, kept, dirs_exist_ok=True)
        log.info("the runs that this replaces are kept in %s", kept, extra=NOTICE)
