"""A child process that calls functions for this one, and passes back all that they have to say.

It is a fresh interpreter that never imports `__main__`, so a script needs no main guard. Ctrl-C
reaches only the parent, which stops its children in order.
"""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection, Pipe
from types import SimpleNamespace
from typing import Any, TypeVar

import cloudpickle

from guiderail.errors import GuiderailError, Terminated
from guiderail.io.progress import listening, report_progress
from guiderail.pipeline.arithmetic import THREAD_VARIABLES
from guiderail.pipeline.schedulers.supervisor import GRACE_SECONDS, die_with_parent, stop_once

START = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import serve; serve()"
# A child has one core, and starts no workers of its own.
VARIABLES = dict.fromkeys([*THREAD_VARIABLES, "LOKY_MAX_CPU_COUNT"], "1") | {"JAX_PLATFORMS": "cpu"}
SAME_SETS = {"PYTHONHASHSEED": "0"}  # so that each child goes through a set in the same order

T = TypeVar("T")

_parent: Connection  # in a child
_sending = threading.RLock()
_warned: dict[Any, Any] = {}  # Python's record of the children's warnings that it has shown


class Child:
    """One thread at a time may call it."""

    def __init__(self, on_request: Callable[..., Any] | None = None, **variables: str) -> None:
        """`on_request` answers its calls of `ask_parent`. `variables` are for its environment."""
        self._on_request = on_request
        self._connection, theirs = Pipe()
        self._lifeline, their_lifeline = socket.socketpair()
        with theirs, their_lifeline:
            files = theirs.fileno(), their_lifeline.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-c", START, *map(str, [*files, *sys.path])],
                env=SAME_SETS | os.environ | VARIABLES | variables,
                stdin=subprocess.DEVNULL,
                pass_fds=files,
                start_new_session=True,
            )
        self._connection.send((sys.argv, logging.getLogger("guiderail").getEffectiveLevel()))

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Its result, error, log, warnings and progress arrive as if it had been called here."""
        self._send((function, arguments))
        while True:
            try:
                kind, content = self._connection.recv()
            except (EOFError, OSError):
                raise self._death() from None
            if kind == "log":
                logging.getLogger(content.name).handle(content)
            elif kind == "warning":
                text, category, file, line = content
                warnings.warn_explicit(text, category, file, line, registry=_warned)
            elif kind == "progress":
                report_progress(*content)
            elif kind == "request":
                assert self._on_request
                self._send(_outcome(self._on_request, content))
            else:
                result: T = _unwrapped(kind, content)
                return result

    def _send(self, message: Any) -> None:
        with suppress(OSError):  # it has died, as the next read will say
            self._connection.send_bytes(cloudpickle.dumps(message))

    def _death(self) -> GuiderailError:
        status = self._process.wait()
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return GuiderailError(
            f"a worker process died ({how}), and the same call resumes. If memory ran out, give "
            "fewer `workers`"
        )

    def _signal(self, number: int) -> None:
        """Also to the processes that a user's environment or trainer has started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def terminate(self) -> None:
        """It saves a checkpoint, and stores the answers that are on their way."""
        self._signal(signal.SIGTERM)


def stop(children: Sequence[Child]) -> None:
    """Returns once all have ended. Those that take too long are killed."""
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        for child in children:
            child.terminate()
        for child in children:
            with suppress(subprocess.TimeoutExpired):
                child._process.wait(max(0, deadline - time.monotonic()))
    finally:
        for child in children:
            child._signal(signal.SIGKILL)
            child._process.wait()
            child._lifeline.close()


def _outcome(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[str, Any]:
    """A result or an error, to be sent to the other process."""
    try:
        return "result", function(*arguments)
    except GuiderailError as error:
        return "error", GuiderailError(str(error))
    except Exception as error:
        trace = f"In another process:\n{traceback.format_exc()}"
        error.add_note(trace)
        try:
            return "error", cloudpickle.loads(cloudpickle.dumps(error))
        except Exception:  # not every class of error can be pickled
            return "error", RuntimeError(trace)


def _unwrapped(kind: str, content: Any) -> Any:
    if kind == "error":
        raise content
    return content


def _tell(kind: str, content: Any) -> None:
    with _sending:
        _parent.send_bytes(cloudpickle.dumps((kind, content)))


def ask_parent(*arguments: Any) -> Any:
    """In a child: what its `on_request` gives for these."""
    _tell("request", arguments)
    return _unwrapped(*_parent.recv())


def _stop_again(ignored: "sys.UnraisableHookArgs") -> None:
    """A signal often lands in JAX's callback for the garbage collector, where nothing can raise."""
    if ignored.exc_type is Terminated:
        signal.signal(signal.SIGTERM, stop_once)
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGTERM)).start()
    else:
        sys.__unraisablehook__(ignored)


def serve() -> None:
    """The child's whole life."""
    global _parent
    _parent, lifeline = Connection(int(sys.argv[1])), socket.socket(fileno=int(sys.argv[2]))
    for file in (_parent, lifeline):  # or its own children would hide its death
        os.set_inheritable(file.fileno(), False)
    os.register_at_fork(after_in_child=_parent.close)
    die_with_parent(lifeline)
    sys.unraisablehook = _stop_again
    try:
        signal.signal(signal.SIGTERM, stop_once)
        sys.argv, level = _parent.recv()
        queue: Any = SimpleNamespace(put_nowait=lambda record: _tell("log", record))
        logging.getLogger().addHandler(QueueHandler(queue))
        logging.getLogger("guiderail").setLevel(level)
        logging.raiseExceptions = False
        warnings.showwarning = lambda text, *origin, **_: _tell("warning", (str(text), *origin[:3]))
        with listening(lambda *progress: _tell("progress", progress)):
            while True:
                _tell(*_outcome(*_parent.recv()))
                sys.stdout.flush()
    except BaseException as error:
        if not isinstance(error, Terminated | EOFError):
            traceback.print_exc()
        sys.stdout.flush()
        os._exit(1)  # Python would take a second to take JAX apart
