"""The embedded model of one call of `guiderail.run`, which all its stages and workers share."""

import threading
import time
from contextlib import ExitStack

from guiderail.api import processes
from guiderail.errors import GuiderailError
from guiderail.llm.record import Request
from guiderail.llm.source import Source
from guiderail.pipeline.plan.nodes import Plan
from guiderail.pipeline.runner import source_for

MAX_CORES = 8  # a batch has too few tokens for more
# Left alone, glibc hands each layer's arrays back to the system, and the next layer asks for them.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
KEEP_MEMORY |= {"MALLOC_ARENA_MAX": "1"}


class _Loaded:
    """The embedded model that a process has in memory, from one stage to the next."""

    def __init__(self) -> None:
        self._source: Source | None = None
        self._held = ExitStack()

    def answer(self, plan: Plan, id: str, requests: list[Request]) -> None:
        node = plan.nodes[id]
        if not self._source or self._source.model != node.model:
            self.release()
            self._source = self._held.enter_context(source_for(plan, node))
        self._source.answer(requests)

    def release(self) -> None:
        self._source = None
        self._held.close()


_loaded_in_child = _Loaded()


def _answer_in_child(plan: Plan, id: str, requests: list[Request], cores: int) -> float:
    start = time.process_time()
    from guiderail.llm.embedded.quantised import Cores  # which imports PyTorch

    Cores.count = cores
    _loaded_in_child.answer(plan, id, requests)
    return time.process_time() - start


class SharedModel:
    """It is loaded when an answer is first missing, and kept until no stage is left to ask it."""

    def __init__(self, plan: Plan, workers: int) -> None:
        """With one worker it is in the caller's process, and with more in a child."""
        self._plan, self._here = plan, None if workers > 1 else _Loaded()
        self._cores = min(workers, MAX_CORES)
        self._child: processes.Child | None = None
        self._turn, self._interrupted = threading.Lock(), False

    def ask(self, id: str, requests: list[Request]) -> float:
        """Store the answers for a stage. Gives the CPU seconds that another process spent."""
        if self._here:
            self._here.answer(self._plan, id, requests)
            return 0
        with self._turn:
            if not (self._child or self._interrupted):
                self._child = processes.Child(None, **KEEP_MEMORY)
            if self._interrupted or not (child := self._child):
                raise GuiderailError("the call was stopped")
            return child.call(_answer_in_child, self._plan, id, requests, self._cores)

    def interrupt(self) -> None:
        """From any thread, even while another waits for answers."""
        self._interrupted = True
        if child := self._child:
            child.terminate()

    def release(self) -> None:
        child, self._child = self._child, None
        if child:
            processes.stop([child])
        if self._here:
            self._here.release()
