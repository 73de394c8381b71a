"""Calls in flight, on threads that can be told to stop and never keep the process alive."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from guiderail.errors import GuiderailError

GRACE_SECONDS = 5.0  # after Ctrl-C, for answers that are already paid for to arrive
POLL_SECONDS = 0.1  # a signal does not always wake a thread that waits without end

T = TypeVar("T")


class StoppedError(GuiderailError):
    def __init__(self) -> None:
        super().__init__("asking was stopped; the answers so far are kept")


def in_background(function: Callable[[], T]) -> Future[T]:
    """Python waits for an executor's threads as it exits, however long a server takes."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Calls(Generic[T]):
    """Runs a function on each item, so many at a time, until one fails or `stop` is called."""

    def __init__(self, items: Sequence[T]) -> None:
        self._todo, self._done = deque(items), deque[T]()
        self._stopping = threading.Event()
        self._workers: list[Future[None]] = []
        self._errors: list[BaseException] = []
        self._deadline = float("inf")

    def run(self, call: Callable[[T], None], at_once: int, show: Callable[[int], None]) -> None:
        try:
            for _ in range(min(at_once, len(self._todo))):
                self._workers.append(in_background(lambda: self._work(call)))
            # After an error, calls in flight are paid for, so they finish and are stored.
            while wait(self._workers, POLL_SECONDS).not_done and time.monotonic() < self._deadline:
                show(len(self._done))
        except BaseException:
            self.stop()
            raise
        if self._stopping.is_set():
            raise self._errors[0] if self._errors else StoppedError()

    def pause(self, seconds: float) -> None:
        """For a call, before each request that it sends."""
        if self._stopping.wait(seconds):
            raise StoppedError

    def stop(self) -> None:
        """From any thread. However often it is called, calls in flight get one short wait."""
        self._stopping.set()
        self._deadline = min(self._deadline, time.monotonic() + GRACE_SECONDS)
        wait(self._workers, max(0, self._deadline - time.monotonic()))

    def _work(self, call: Callable[[T], None]) -> None:
        while not self._stopping.is_set():
            try:
                item = self._todo.popleft()
            except IndexError:
                return
            try:
                call(item)
                self._done.append(item)
            except BaseException as error:
                self._errors.append(error)
                self._stopping.set()
