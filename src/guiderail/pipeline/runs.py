"""A stage's runs. Those in the store are taken, so more seeds or a new name train nothing twice."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from guiderail.errors import GuiderailError
from guiderail.io.files import empty_folder, files_under
from guiderail.io.progress import NOTICE, report_progress
from guiderail.llm.client import Client
from guiderail.llm.transcript import TRANSCRIPT
from guiderail.pipeline.cache.provenance import Stopwatch
from guiderail.pipeline.cache.receipts import Receipt
from guiderail.pipeline.cache.run_store import Finished, StoredRun
from guiderail.pipeline.plan.nodes import Node, Plan
from guiderail.pipeline.reads.digests import data_digest
from guiderail.pipeline.reads.record import Reads
from guiderail.pipeline.reads.watch import Watch, read_journal
from guiderail.study import Run, seed_folder

log = logging.getLogger(__name__)


class AllRunsTaken(BaseException):
    """Ends the job of a process that only helps with a stage's runs."""


def require_same_data(node: Node) -> None:
    """Data is read where it lies, so an edit would reach a job that is running."""
    for name, planned in node.recipe.data.items():
        if data_digest(Path(name)) != planned:
            raise GuiderailError(f"`data`: {name} changed while the stage ran; run again")


@dataclass
class Runs:
    plan: Plan
    node: Node
    parents: dict[str, Receipt]
    out: Path
    client: Callable[[Path], Client]  # given a journal
    watch: Watch
    forced_by: str | None = None  # a name for the call that forces the stage
    helping: bool = False  # another process has the stage, and will gather its runs
    provenance: dict[int, dict[str, Any]] = field(default_factory=dict)
    reads: Reads = field(default_factory=Reads)  # of all its runs

    def each_seed(self, train: Callable[[Run], None]) -> None:
        runs = StoredRun.of(self.plan, self.node, self.parents)
        if self.forced_by:
            for run in runs:  # all at once, or a kill would leave old runs beside new ones
                with run.lock():
                    run.discard_once(self.forced_by)
        at_start = {run.seed: run.record() for run in runs}
        busy = []
        for run in runs:
            with run.lock_if_free() as free:
                if free:
                    self._take(run, at_start[run.seed], train)
                else:
                    busy.append(run)
        if self.helping:
            raise AllRunsTaken
        for run in busy:
            with run.lock():
                self._take(run, at_start[run.seed], train)
        self.provenance = {run.seed: self.provenance[run.seed] for run in runs}

    def _take(
        self, run: StoredRun, at_start: Finished | None, train: Callable[[Run], None]
    ) -> None:
        """From the store, after training it if need be."""
        report_progress(f"seed {run.seed}", 0)
        earlier, present = run.finished(), self.watch.present
        reads = earlier.reads if earlier else read_journal(run.reads_so_far)
        changes = present.changes(reads) if reads else ""
        if changes or not reads:
            run.shelve()
            earlier, reads = run.take_from_shelf(present) if changes else None, Reads()
            at_start = earlier
        if changes and not earlier:
            log.info("seed %d: starting afresh, as %s", run.seed, changes, extra=NOTICE)
        record = earlier or self._train(run, reads, train)
        ours = record != at_start and record.stage == self.plan.folder(self.node).as_posix()
        if earlier and ours:  # a helper has just trained it
            Stopwatch.add_cpu(record.provenance["cpu_seconds"])
        elif earlier:
            log.info("seed %d: finished earlier, in %s", run.seed, run.folder)
        if not self.helping:
            shutil.copytree(run.out, self.out / seed_folder(run.seed))
        self.provenance[run.seed] = record.provenance | {"from_store": bool(earlier) and not ours}
        self.reads |= record.reads
        report_progress(f"seed {run.seed}", 1)

    def _train(self, run: StoredRun, before: Reads, train: Callable[[Run], None]) -> Finished:
        """`before` is what had been read when its checkpoints were made."""
        seed, out, checkpoints = run.seed, empty_folder(run.out), run.checkpoints
        checkpoints.mkdir(exist_ok=True)
        resumed = bool(files_under(checkpoints))
        logs = self.plan.folders.logs / self.plan.experiment
        events = logs / "tensorboard" / self.node.id / seed_folder(seed)
        model, clock = self.client(run.journal), Stopwatch(self.node)
        with self.watch.journal(run.reads_so_far, before):
            train(Run(seed=seed, out=out, checkpoints=checkpoints, events=events, model=model))
        model.save_transcript(out / TRANSCRIPT)
        require_same_data(self.node)
        settings = self.node.recipe.settings | {"seeds": [seed]}
        reads = before | self.watch.reads()
        provenance = clock.provenance(reads, settings=settings, resumed=resumed)
        return run.finish(self.plan.folder(self.node), reads, provenance)
