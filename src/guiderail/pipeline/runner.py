"""Runs one stage. It never orders, retries or starts others: Snakemake and DVC do that."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name

from guiderail.errors import GuiderailError
from guiderail.files import digest, empty_folder, file_digest, files_under, json_text, write_atomic
from guiderail.llm.client import Client
from guiderail.llm.ledger import Ledger
from guiderail.llm.source import Source
from guiderail.llm.store import Store
from guiderail.llm.transcript import TRANSCRIPT, transcripts_under
from guiderail.locks import in_turn
from guiderail.pipeline import layout, sources
from guiderail.pipeline.failures import explaining
from guiderail.pipeline.plan import Node, Plan
from guiderail.pipeline.provenance import Stopwatch, processor_features
from guiderail.pipeline.receipts import Receipt, what_changed
from guiderail.pipeline.runs import Runs
from guiderail.study import Job

THREAD_VARIABLES = ("PJRT_NPROC", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")

log = logging.getLogger(__name__)


def fix_arithmetic(threads: int, gpu: bool = False) -> None:
    """Equal bytes need the same threads on any machine. Call this before importing JAX or torch."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)), MKL_CBWR="AUTO,STRICT")
    os.environ["JAX_PLATFORMS"] = "cuda" if gpu else "cpu"
    if gpu:
        flags = os.environ.get("XLA_FLAGS", "")
        os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_deterministic_ops=true".strip()


def run_stage(plan: Plan, node: Node, *, as_found: bool = False) -> None:
    """With `as_found`, inputs from other settings are taken, and the stage then stays stale."""
    fix_arithmetic(node.recipe.threads, node.recipe.gpu)
    layout.expose_modules()
    # Arms share their compiled programs. These suit only the kind of processor that made them.
    compiled = layout.STORE / "compiled" / digest(processor_features())[:16]
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(compiled))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    work = layout.STORE / "work" / plan.experiment / node.id
    lock = layout.STORE / "locks" / "stages" / plan.experiment / f"{node.id}.lock"
    with (
        _logged(plan, node),
        explaining(node),
        in_turn(lock, "another job that is running this stage"),
    ):
        watch = Stopwatch(node)
        parents = {name: _parent(plan, plan.nodes[n], as_found) for name, n in node.needs.items()}
        out = empty_folder(work) / "out"
        out.mkdir()
        files = {
            Path(p): work / "files" / str(i) / Path(p).name for i, p in enumerate(node.recipe.files)
        }
        _require_planned(node, files)
        function = resolve_name(node.recipe.run)
        settings = resolve_name(node.recipe.settings_class).model_validate(node.recipe.settings)
        # The old transcript may be the only copy of its answers, and is about to be replaced.
        Store(layout.STORE).refill(transcripts_under(plan.folder(node)))
        with ExitStack() as stack:
            source = stack.enter_context(source_for(plan, node)) if node.model else None
            model = Client(source, work / "journal.jsonl")
            runs = Runs(plan, node, parents, out, lambda journal: Client(source, journal))
            inputs = {name: plan.results / plan.nodes[n].home for name, n in node.needs.items()}
            function(
                Job(
                    settings=settings,
                    inputs=inputs,
                    files=files,
                    out=out,
                    model=model,
                    each_seed=runs.each_seed,
                )
            )
        model.save_transcript(out / TRANSCRIPT)
        outputs = _publish(plan, node, out)
        provenance = watch.provenance(runs=runs.provenance)
        write_atomic(plan.folder(node) / layout.PROVENANCE, json_text(provenance))
        receipt = Receipt(
            lineage=node.recipe.lineage({name: parent.lineage for name, parent in parents.items()}),
            recipe=node.recipe,
            inputs={name: digest(parent.outputs) for name, parent in parents.items()},
            outputs=outputs,
        )
        write_atomic(plan.receipt(node), json_text(receipt.model_dump()))
        shutil.rmtree(work)
        log.info("done in %.1f s", provenance["seconds"])


def source_for(plan: Plan, node: Node) -> Source:
    assert node.model
    ledger = Ledger(layout.STORE, plan.experiment)
    store, threads = Store(layout.STORE), node.recipe.threads
    return Source(node.model, plan.asking, store, ledger, results=layout.RESULTS, threads=threads)


def _parent(plan: Plan, parent: Node, as_found: bool) -> Receipt:
    receipt = Receipt.read(plan.receipt(parent))
    fault = receipt.damaged(plan.results) if receipt else "it has not run"
    if receipt and not fault and receipt.lineage != parent.lineage and not as_found:
        fault = what_changed(receipt.recipe, parent.recipe) or "a stage before it changed"
    if fault or not receipt:
        raise GuiderailError(f"it needs {parent.id}, which is not up to date ({fault}); run again")
    return receipt


def _require_planned(node: Node, copies: dict[Path, Path]) -> None:
    """Settings are frozen in the plan. Files, code and packages cannot be, so they are checked."""

    def content(path: Path) -> str:
        return file_digest(path) if path.is_file() else "missing"

    for path, copy in copies.items():
        if path.is_file():
            copy.parent.mkdir(parents=True)
            shutil.copyfile(path, copy)
    now = {
        "files": {path.as_posix(): content(copy) for path, copy in copies.items()},
        "code": {name: content(sources.source_path(name)) for name in node.recipe.code},
        "packages": sources.versions(node.recipe.packages),
    }
    if changes := what_changed(node.recipe, node.recipe.model_copy(update=now)):
        raise GuiderailError(f"since the run was planned, {changes}; start the run again")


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
        kept = layout.STORE / "replaced" / plan.experiment / node.id / digest(old)[:12]
        shutil.copytree(folder, kept, dirs_exist_ok=True)
        log.info("the runs that this replaces are kept in %s", kept)


@contextmanager
def _logged(plan: Plan, node: Node) -> Iterator[None]:
    """Appended to, so that the log of a resumed stage keeps its earlier starts."""
    path = layout.log_of(plan.experiment, node.id)
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger().addHandler(handler)
    try:
        yield
    except Exception as error:
        trace = (
            None if isinstance(error, GuiderailError) else (type(error), error, error.__traceback__)
        )
        handler.handle(log.makeRecord(log.name, logging.ERROR, "", 0, str(error), (), trace))
        raise
    finally:
        logging.getLogger().removeHandler(handler)
        with suppress(OSError):  # a full disk must not hide the message that names it
            handler.close()
