"""The error that users see as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class GuiderailError(Exception):
    """A fault that the user can mend. The message names the cause and the fix."""


def suggest(word: str, known: Iterable[str]) -> str:
    """What to tell someone who wrote `word` where one of `known` belongs."""
    names = sorted(known)
    if close := get_close_matches(word, names, n=1):
        return f"did you mean '{close[0]}'?"
    return f"choose from: {', '.join(names)}" if names else "there are none to choose from"
