"""Text from a model or a user, on a terminal."""

import re

CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Escape codes are shown, and not obeyed."""
    return CONTROLS.sub(lambda control: f"\\x{ord(control[0]):02x}", text)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
