"""Users' code runs in a child process, which stops when told to, and never fails in silence.

A user's environment may hang in compiled code, swallow Ctrl-C, or call `os._exit(0)`.
"""

import faulthandler
import logging
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

from guiderail.errors import GuiderailError, Terminated

GRACE_SECONDS = 7  # to save a checkpoint, and to store the answers that are on their way

log = logging.getLogger(__name__)


@contextmanager
def supervised() -> Iterator[None]:
    """The block runs in the child. The parent waits, and then exits as the child did."""
    if not hasattr(os, "fork"):
        yield
        return
    # A shell starts a background job with Ctrl-C ignored.
    stops = [s for s in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(s) != signal.SIG_IGN]
    to_child, to_parent = socket.socketpair()
    sys.stdout.flush()
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)  # until each process has its handlers
    if child := os.fork():
        to_parent.close()
        _supervise(child, to_child, stops)
    to_child.close()
    faulthandler.enable()
    die_with_parent(to_parent)
    try:
        _handle(stops, stop_once)
        yield
    except Terminated:
        sys.exit(128 + signal.SIGTERM)
    finally:
        to_parent.send(b"!")  # it ends in order


def _handle(stops: list[signal.Signals], handler: "signal._HANDLER") -> None:
    for number in stops:
        signal.signal(number, handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)


def stop_once(number: int, _: FrameType | None) -> NoReturn:
    """One Ctrl-C arrives from the terminal, from Snakemake and from the parent."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: None)
    raise KeyboardInterrupt if number == signal.SIGINT else Terminated


def die_with_parent(to_parent: socket.socket) -> None:
    """Linux sends a fatal SIGIO when the other end closes. A thread could wait for the GIL."""
    import fcntl

    fcntl.fcntl(to_parent, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(to_parent, fcntl.F_SETFL, os.O_ASYNC)


def _supervise(child: int, to_child: socket.socket, stops: list[signal.Signals]) -> NoReturn:
    received: list[int] = []

    def kill(*_: object) -> None:
        log.warning("it did not stop within %d s, and was killed", GRACE_SECONDS)
        os.kill(child, signal.SIGKILL)

    def pass_on(number: int, _: FrameType | None) -> None:
        if not received:
            received.append(number)
            signal.alarm(GRACE_SECONDS)
            with suppress(ProcessLookupError):
                os.kill(child, number)

    signal.signal(signal.SIGALRM, kill)
    _handle(stops, pass_on)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.alarm(0)
    to_child.setblocking(False)
    with suppress(BlockingIOError):
        if to_child.recv(1) and status >= 0:
            sys.exit(status)
    if received == [signal.SIGINT]:
        raise KeyboardInterrupt
    if received:
        sys.exit(128 + received[0])
    if status < 0:
        log.error("it was killed: %s", signal.strsignal(-status))
        sys.exit(128 - status)
    raise GuiderailError(f"your code ended the process, with status {status}, before it was done")
