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
from guiderail.api.arithmetic import jax_as_in_a_job, torch_on_one_core
from guiderail.api.handover import Handover
from guiderail.api.models import reworded
from guiderail.api.progress_bar import ProgressBar
from guiderail.api.schedule import Schedule, Task
from guiderail.api.shared_model import SharedModel
from guiderail.api.user_code import Code
from guiderail.envs.adapters.user.user_code import giving
from guiderail.errors import GuiderailError
from guiderail.io.progress import listening
from guiderail.llm.record import Request
from guiderail.pipeline.cache.provenance import Stopwatch
from guiderail.pipeline.plan.nodes import Node, Plan
from guiderail.pipeline.reads.watch import Watch
from guiderail.pipeline.runner import help_with_stage, perform_stage

ALONE = "%s. So all the work is done in this process; `workers=1` does that without a warning"
PAUSE_SECONDS = 0.1
CURE = "give `ask_again=True` to `guiderail.run`"

Ask = Callable[[str, list[Request]], float]  # as `SharedModel.ask`

log = logging.getLogger(__name__)

_watch: Watch  # in a child
_for_life = ExitStack()


def run_stages(
    plan: Plan, todo: Sequence[Node], code: Code, workers: int, *, show_bar: bool
) -> None:
    """With no `workers`, or if they cannot have the code, all is done in the caller's process.

    Only a new process shows all that a run loads and reads, and nothing else.
    """
    pool = _Pool(plan, todo, show_bar)
    with _warnings_once():
        try:
            if workers:
                pool.work_in_children(workers, code)
            if not pool.schedule.is_over:
                pool.work_here(code)
        except BaseException as error:
            pool.schedule.fail(error)
            if isinstance(error, KeyboardInterrupt):
                raise
        finally:
            pool.close()
    if pool.schedule.error:
        raise pool.schedule.error


@contextmanager
def as_a_worker(plan: Plan, code: Code) -> Iterator[Watch]:
    """The caller's thread, for the time."""
    with giving(code.functions), jax_as_in_a_job(), torch_on_one_core(), code.read_afresh():
        watch = Watch(plan.folders, plan.experiment)
        with watch.watching(in_caller=True):
            yield watch


def _start_worker(plan: Plan, handover: Handover) -> None:
    global _watch
    _watch = _for_life.enter_context(Watch(plan.folders, plan.experiment).watching())
    handover.install(_for_life)


def _perform_in_child(plan: Plan, task: Task) -> None:
    _perform(plan, _watch, processes.ask_parent, task)


def _perform(plan: Plan, watch: Watch, ask: Ask, task: Task) -> None:
    def holder(requests: list[Request]) -> None:
        Stopwatch.add_cpu(ask(task.node.id, requests))

    (help_with_stage if task.helping else perform_stage)(plan, task.node, watch, holder=holder)


class _Pool:
    """A thread of the caller's process stands in for each child, and passes on what it says."""

    def __init__(self, plan: Plan, todo: Sequence[Node], show_bar: bool) -> None:
        self._plan, self.schedule = plan, Schedule(todo)
        self.model = SharedModel(plan, workers=1)
        self._bar = ProgressBar(todo, shown=show_bar)
        self._children: list[processes.Child] = []
        self._threads: list[threading.Thread] = []
        self._closed = False
        self._refusals: list[GuiderailError] = []  # of children that could not take the code

    def work_in_children(self, count: int, code: Code) -> None:
        try:
            handover = Handover(code)
        except GuiderailError as error:
            log.warning(ALONE, error)
            return
        self.model = SharedModel(self._plan, max(2, count))
        for _ in range(count):
            self._children.append(child := processes.Child(self.model.ask))
            thread = threading.Thread(target=self._stand_in, args=(child, handover), daemon=True)
            thread.start()
            self._threads.append(thread)
        # An interrupted `join` would take a thread for ended.
        while not self.schedule.wait(PAUSE_SECONDS) and len(self._refusals) < count:
            pass
        if not self.schedule.is_over:
            log.warning(ALONE, self._refusals[0])

    def work_here(self, code: Code) -> None:
        with as_a_worker(self._plan, code) as watch:
            self.work(partial(_perform, self._plan, watch, self.model.ask))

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
                child.call(_start_worker, self._plan, handover)
            except GuiderailError as error:
                self._refusals.append(error)
                child.terminate()
            else:
                self.work(partial(child.call, _perform_in_child, self._plan))
        except BaseException as error:
            if not self._closed:
                self.schedule.fail(error)

    def _on_progress(self, node: Node, what: str, share: float) -> None:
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
