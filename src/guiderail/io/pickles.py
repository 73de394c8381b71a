"""Reading a pickle as data. Nothing that it names is imported or called, allowed or not."""

import io
import pickle
import pickletools
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from guiderail.errors import GuiderailError

MAX_BYTES = 20_000_000
MAX_TUPLE = 1000  # values, with those of the tuples in it
# The instructions that reach outside the file, other than by a name.
OUTSIDE = {"EXT1", "EXT2", "EXT4", "PERSID", "BINPERSID", "NEXT_BUFFER"}
MISFITS = (ValueError, TypeError, LookupError, AttributeError)
# NumPy's types of number, as `struct` names them.
NUMBERS = {"b1": "?", "f2": "e", "f4": "f", "f8": "d"}
NUMBERS |= {"i1": "b", "i2": "h", "i4": "i", "i8": "q", "u1": "B", "u2": "H", "u4": "I", "u8": "Q"}


class Call:
    """What a pickle asked for, and did not get.

    Attributes:
        name: Of the function or class.
        arguments: That it would be called with.
        state: That the result would be given.
    """

    name: str
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> Self:
        call = super().__new__(cls)
        call.arguments = arguments
        return call

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _scalar(_: type, dtype: Call, content: bytes) -> Any:
    if dtype.arguments[0] not in NUMBERS:
        raise ValueError("it holds a NumPy scalar that is no number")
    order = ">" if dtype.state[1] == ">" else "<"
    return struct.unpack(order + NUMBERS[dtype.arguments[0]], content)[0]


def _bytes(_: type, text: str, encoding: str) -> bytes:
    """How protocols before 3 write bytes."""
    if encoding != "latin1":
        raise ValueError("it holds bytes in an unknown encoding")
    return text.encode("latin1")


# What stands in for the names with which NumPy writes a single number.
SCALARS: dict[str, dict[str, Any]] = {
    "numpy.dtype": {},
    "numpy.core.multiarray.scalar": {"__new__": _scalar},
    "numpy._core.multiarray.scalar": {"__new__": _scalar},
    "_codecs.encode": {"__new__": _bytes},
}


def read_pickle(path: Path, allowed: Iterable[str] = ()) -> Any:
    """The plain data in a pickle, with nothing in it run. NumPy's scalars become numbers.

    Args:
        path: The file.
        allowed: Each `module.name` that it may use. The result has a `Call` in its place.
    """
    plain: dict[str, dict[str, Any]] = {full: {} for full in allowed}
    calls = {
        full: type("Call", (Call,), {"name": full.rpartition(".")[2]} | members)
        for full, members in (SCALARS | plain).items()
    }

    class Reader(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> type[Call]:
            if (full := f"{module}.{name}") not in calls:
                cause = f"holds more than plain data ({full[:160]} is not on the allow-list)"
                raise GuiderailError(f"{path}: {cause}, so it stays shut")
            return calls[full]

    if path.stat().st_size > MAX_BYTES:
        raise GuiderailError(f"{path}: is larger than the limit of {MAX_BYTES:,} bytes")
    content = path.read_bytes()
    try:
        _screen(content)
        return Reader(io.BytesIO(content)).load()
    except (pickle.UnpicklingError, struct.error, *MISFITS) as error:
        raise GuiderailError(f"{path}: is no pickle that can be read ({error})") from None


def _screen(content: bytes) -> None:
    """Follows the instructions with only the size of each value, for what would stall or crash.

    A tuple that is a key is hashed through all that it holds, however deep or often shared.
    """
    stack: list[int] = []  # 0 is a mark
    memo: dict[Any, int] = {}
    for code, argument, _ in pickletools.genops(content):
        if code.name in OUTSIDE:
            raise ValueError(f"its {code.name} reaches outside the file")
        # A memo's index, or a frame's length, is memory that the unpickler sets aside.
        if code.name.endswith(("PUT", "FRAME")) and int(argument or 0) > len(content):
            raise ValueError("it counts on more bytes than it has")
        if code.name.endswith(("PUT", "MEMOIZE")):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif code.name.endswith("GET") or code.name == "DUP":
            stack.append(stack[-1] if argument is None else memo[argument])
        else:
            size = 1
            for wanted in reversed(code.stack_before):
                if wanted is pickletools.stackslice:
                    while stack[-1]:
                        size += stack.pop()
                else:
                    size += stack.pop()
            if "TUPLE" in code.name and size > MAX_TUPLE:
                raise ValueError(f"a tuple holds over {MAX_TUPLE:,} values")
            kept = 0 if code.name == "MARK" else size if "TUPLE" in code.name else 1
            stack += [kept] * len(code.stack_after)
