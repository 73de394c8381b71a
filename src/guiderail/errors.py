"""The error that users see as one message, with no traceback."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

NOT_ALLOWED = (errno.EACCES, errno.EPERM, errno.EROFS)
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class GuiderailError(Exception):
    """A fault that the user can mend. The message names the cause and the fix."""


class UntraceableError(GuiderailError):
    """JAX cannot trace a function of the user's. The message is that function's name."""


class Terminated(BaseException):
    """Raised for SIGTERM, which Slurm sends before it kills, as KeyboardInterrupt is for Ctrl-C."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint for a mistyped name: the nearest right one, or else all of them.

    Args:
        word: What was written.
        known: The right names.
    """
    names = sorted(known)
    if close := get_close_matches(word, names, n=1):
        return f"did you mean '{close[0]}'?"
    return f"choose from: {', '.join(names)}" if names else "there are none to choose from"


def in_words(error: GuiderailError | OSError) -> str:
    if isinstance(error, OSError) and error.errno in NOT_ALLOWED and error.filename:
        return (
            f"cannot use {error.filename} ({error.strerror}); a run writes to store/, results/ and "
            "logs/, so make those writable, or work in a copy of the project"
        )
    return str(error)
