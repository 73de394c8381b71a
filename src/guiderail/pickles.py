"""Reading a pickle as data. Nothing that it names is imported or called, allowed or not."""

import io
import pickle
import pickletools
from collections.abc import Container
from pathlib import Path
from typing import Any, Self

from guiderail.errors import GuiderailError

MAX_BYTES = 20_000_000
# The instructions that reach outside the file, other than by a name.
OUTSIDE = {"EXT1", "EXT2", "EXT4", "PERSID", "BINPERSID", "NEXT_BUFFER"}


class Call:
    """What a pickle asked for, and did not get: `name(*arguments)`, given `state`."""

    name: str
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> Self:
        call = super().__new__(cls)
        call.arguments = arguments
        return call

    def __setstate__(self, state: Any) -> None:
        self.state = state


def read_pickle(path: Path, allowed: Container[str] = ()) -> Any:
    """Plain data, with a `Call` wherever the file uses an allowed `module.name`."""

    def refusal(what: str) -> GuiderailError:
        return GuiderailError(f"{path}: holds more than plain data ({what}), so it stays shut")

    class Reader(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> type[Call]:
            if f"{module}.{name}" not in allowed:
                raise refusal(f"{module[:80]}.{name[:80]} is not on the allow-list")
            return type("Call", (Call,), {"name": name})

    if path.stat().st_size > MAX_BYTES:
        raise GuiderailError(f"{path}: is larger than the limit of {MAX_BYTES:,} bytes")
    content = path.read_bytes()
    try:
        for code, argument, _ in pickletools.genops(content):
            # A memo's index, or a frame's length, is memory that the unpickler sets aside.
            if code.name in ("PUT", "LONG_BINPUT", "FRAME") and int(argument or 0) > len(content):
                raise ValueError("it counts on more bytes than it has")
            if code.name in OUTSIDE:
                raise refusal(code.name)
        return Reader(io.BytesIO(content)).load()
    except (pickle.UnpicklingError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise GuiderailError(f"{path}: is no pickle, or is damaged ({error})") from None
