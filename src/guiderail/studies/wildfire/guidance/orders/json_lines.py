"""Files of one JSON object a line, as people and programs save them."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from guiderail.errors import GuiderailError
from guiderail.io.settings import fault_in_words
from guiderail.io.text import read_text

MAX_BYTES = 20_000_000

T = TypeVar("T", bound=BaseModel)


def read_json_lines(path: Path, kind: type[T]) -> list[T]:
    found = []
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        if line.strip() and not line.lstrip().startswith(("#", "//")):
            try:
                found.append(kind.model_validate_json(line))
            except ValidationError as error:
                hint = "should be one JSON object; " * (error.errors()[0]["type"] == "json_invalid")
                fault = f"{path}, line {number}: {hint}{fault_in_words(error)}"
                raise GuiderailError(fault) from None
    if not found:
        raise GuiderailError(f"{path}: holds no orders")
    return found
