"""Files of one JSON object a line, as people and programs save them."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from guiderail.study import GuiderailError
from guiderail.text import read_text

MAX_BYTES = 20_000_000

T = TypeVar("T", bound=BaseModel)


def read_json_lines(path: Path, kind: type[T]) -> list[T]:
    found = []
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith(("#", "//")):
            try:
                found.append(kind.model_validate_json(line))
            except ValidationError as error:
                raise GuiderailError(f"{path}, line {number}: {first_fault(error)}") from None
    if not found:
        raise GuiderailError(f"{path}: holds no orders")
    return found


def first_fault(errors: ValidationError) -> str:
    error = errors.errors()[0]
    if error["type"] == "json_invalid":
        return f"should be one JSON object on one line ({error['msg']})"
    cause = error.get("ctx", {}).get("error", error["msg"])
    place = ".".join(map(str, [*error["loc"], *getattr(cause, "keys", ())]))
    return f"{place}: {cause}" if place else str(cause)
