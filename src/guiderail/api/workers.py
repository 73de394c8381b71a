"""Runs a plan's stages on several cores: in the caller's process, and in children of it.

Every worker runs the same jobs as Snakemake does. Workers that share a stage take its runs through
the locks of the run store. An embedded model has a process to itself, which all of them ask.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from guiderail.api import processes
from guiderail.api.handover import Handover
from guiderail.api.models import reworded
from guiderail.api.progress_bar import ProgressBar
from guiderail.api.schedule import Schedule, Task
from guiderail.api.shared_model import SharedModel
from guiderail.errors import GuiderailError
from guiderail.io.progress import listening
from guiderail.llm.record import Request
from guiderail.pipeline.cache.provenance import Stopwatch
from guiderail.pipeline.plan.nodes import Node, Plan
from guiderail.pipeline.runner import help_with_stage, perform_stage

ALONE = "%s. So all the work is done in this process; `workers=1` does that without a warning"
CURE = "give `ask_again=True` to `guiderail.run`"

Ask = Callable[[str, list[Request]], float]  # as `SharedModel.ask`

log = logging.getLogger(__name__)


class _Cancelled(BaseException):
    """Ends the caller's own stage, once another worker has failed."""


def run_stages(
    plan: Plan, todo: Sequence[Node], workers: int, handover: Handover | None, *, show_bar: bool
) -> None:
    """The caller's thread is one of the `workers`. Without a `handover`, it is the only one."""
    pool = _Pool(plan, todo, workers if handover else 1, show_bar)
    with _warnings_once():
        try:
            if handover:
                pool.start_children(workers - 1, handover)
            pool.work(partial(_perform, plan, ask=pool.model.ask))
        except BaseException as error:
            pool.schedule.fail(error)
            if isinstance(error, KeyboardInterrupt):
                raise
        finally:
            pool.close()
    if pool.schedule.error:
        raise pool.schedule.error


def _perform(plan: Plan, task: Task, ask: Ask = processes.ask_parent) -> None:
    def holder(requests: list[Request]) -> None:
        Stopwatch.add_cpu(ask(task.node.id, requests))

    (help_with_stage if task.helping else perform_stage)(plan, task.node, holder=holder)


class _Pool:
    """A thread of the caller's process stands in for each child, and passes on what it says."""

    def __init__(self, plan: Plan, todo: Sequence[Node], workers: int, show_bar: bool) -> None:
        self._plan, self.schedule = plan, Schedule(todo)
        self.model = SharedModel(plan, workers)
        self._bar = ProgressBar(todo, shown=show_bar)
        self._children: list[processes.Child] = []
        self._threads: list[threading.Thread] = []
        self._closed = False
        self._unwarned = threading.Semaphore()

    def start_children(self, count: int, handover: Handover) -> None:
        for _ in range(count):
            self._children.append(child := processes.Child(self.model.ask))
            thread = threading.Thread(target=self._stand_in, args=(child, handover), daemon=True)
            thread.start()
            self._threads.append(thread)

    def work(self, perform: Callable[[Task], None]) -> None:
        """Until nothing is left."""
        while task := self.schedule.take():
            node = task.node
            self._bar.show(node, "starting", 0)
            try:
                with listening(partial(self._on_progress, node)):
                    perform(task)
            except GuiderailError as error:
                message = reworded(error, self._plan.folders.ledger, CURE)
                raise GuiderailError(f"{node.name}: {message}") from None
            if not task.helping:
                self._bar.finish(node)
                self.schedule.finish(node)
                if not self.schedule.needs_embedded_model:
                    self.model.release()

    def close(self) -> None:
        self._closed = True
        try:
            self.model.interrupt()
            processes.stop(self._children)
        finally:
            self.model.release()
            for thread in self._threads:
                thread.join()
            self.model.release()  # a thread may have started it meanwhile
            self._bar.close(done=not self.schedule.error)

    def _stand_in(self, child: processes.Child, handover: Handover) -> None:
        try:
            try:
                child.call(handover.install)
            except GuiderailError as error:
                if not (self._closed or self.schedule.error) and self._unwarned.acquire(False):
                    log.warning(ALONE, error)
                child.terminate()
            else:
                self.work(partial(child.call, _perform, self._plan))
        except BaseException as error:
            if not self._closed:
                self.schedule.fail(error)
                self.model.interrupt()
                for other in self._children:  # the caller may be waiting for one's run
                    other.terminate()

    def _on_progress(self, node: Node, what: str, share: float) -> None:
        if self.schedule.error and threading.current_thread() not in self._threads:
            raise _Cancelled
        if what.startswith("seed"):
            self.schedule.note_run(node, what)
        self._bar.show(node, what, share)


@contextmanager
def _warnings_once() -> Iterator[None]:
    """What each process would warn of once is shown once in all."""
    first: dict[str, int | None] = {}  # the process, by message

    def is_new(entry: logging.LogRecord) -> bool:
        if entry.levelno < logging.WARNING:
            return True
        return first.setdefault(entry.getMessage(), entry.process) == entry.process

    with ExitStack() as stack:
        for handler in (*logging.getLogger("guiderail").handlers, *logging.getLogger().handlers):
            handler.addFilter(is_new)
            stack.callback(handler.removeFilter, is_new)
        yield
