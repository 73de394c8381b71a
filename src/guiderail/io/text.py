"""Text from users and models: read from their files, and shown on a terminal."""

import re
from pathlib import Path

from guiderail.errors import GuiderailError

CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Someone else's text, made safe for a terminal: escape codes are shown, and not obeyed."""
    return CONTROLS.sub(lambda control: f"\\x{ord(control[0]):02x}", text)


def read_text(path: Path, max_bytes: int) -> str:
    """A user's UTF-8 file, or a message that says why it cannot be read."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            too_large = path.stat().st_size > max_bytes
            text = "" if too_large else file.read(max_bytes + 1)  # a pipe has no size
    except OSError as error:
        raise GuiderailError(f"{path}: cannot be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise GuiderailError(f"{path}: is not UTF-8 text; save it again as UTF-8") from None
    if too_large or len(text) > max_bytes:
        raise GuiderailError(f"{path}: is larger than the limit of {max_bytes:,} bytes")
    return text
