"""Writes to a store that may be read-only: those that an answer needs, and those it can spare."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from guiderail.errors import NOT_ALLOWED, GuiderailError


@contextmanager
def needed_in(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NOT_ALLOWED:
            raise
        raise GuiderailError(
            f"cannot write in {folder} ({error.strerror}), and new answers must be kept; make "
            "that folder and its files writable, or work in a copy of the project"
        ) from None


def require_writable(folder: Path) -> None:
    """By trying, since permission bits say little on a network's file system."""
    with needed_in(folder):
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()


@contextmanager
def if_writable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NOT_ALLOWED:
            raise
