"""What a model wrote, as data. It is parsed, and never evaluated."""

import ast
import json
import re
import warnings
from typing import Any

from pydantic import BaseModel, Field, StrictInt, TypeAdapter, ValidationError

from guiderail.envs.excavation.machine import DIRECTIONS, WAIT
from guiderail.io.settings import fault_in_words
from guiderail.llm.replies import final_option
from guiderail.studies.excavation.guidance.guides import HAND_BACK
from guiderail.studies.excavation.guidance.partition import Region
from guiderail.studies.excavation.settings import Mode

MAX_LETTERS = 20_000
LIST_OF_REGIONS = re.compile(r"\[\s*+\{.*?\}\s*+,?\s*+\]", re.DOTALL)
KEYWORDS: dict[str, Mode] = {
    "delegate_to_rl": "driver",
    "delegate_to_llm": "operator",
    "intervention": "intervention",
}


class UnreadableError(Exception):
    """Says why, in words that the model is shown."""


class _Written(BaseModel):
    region_coords: tuple[int, int, int, int]
    start_pos: tuple[int, int] | None = None
    start_angle: int = 0


class Command(BaseModel):
    reasoning: str = ""
    action: StrictInt = Field(ge=WAIT, le=HAND_BACK)


_REGIONS = TypeAdapter(list[_Written])


def read_regions(text: str) -> tuple[Region, ...]:
    """From the last list in the text, as JSON or as a Python literal."""
    lists = LIST_OF_REGIONS.findall(text[-MAX_LETTERS:])
    if not lists:
        raise UnreadableError("it holds no list of regions")
    try:
        written = _REGIONS.validate_python(_literal(lists[-1]))
    except ValidationError as errors:
        raise UnreadableError(f"region {fault_in_words(errors)}") from None
    return tuple(Region(w.region_coords, w.start_pos, w.start_angle % DIRECTIONS) for w in written)


def _literal(text: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                return read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise UnreadableError("its list is not valid JSON")


def read_mode(text: str) -> Mode | None:
    """The one that a reply mentions or, of several, the one that it settles on."""
    words = [word for word in KEYWORDS if word in text.lower()]
    chosen = 0 if len(words) == 1 else final_option(text, words)
    return None if chosen is None else KEYWORDS[words[chosen]]


def fault_in_mode(offered: str, text: str) -> str | None:
    """What a model is told before it is asked again."""
    if read_mode(text):
        return None
    several = any(word in text.lower() for word in KEYWORDS)
    return f"it holds {'several' if several else 'none'} of {offered}"
