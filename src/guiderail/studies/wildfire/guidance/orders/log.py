"""A person's orders on file: the console's log, or a table written by hand."""

import logging
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, Field, ValidationError

from guiderail.envs.wildfire.island import MAX_STEPS, REGIONS
from guiderail.errors import GuiderailError
from guiderail.io.settings import AnyCase, fault_in_words
from guiderail.io.text import plain, read_text
from guiderail.io.user_table import UserTable, is_number, read_user_table
from guiderail.studies.wildfire.guidance.orders.mediator import Understood
from guiderail.studies.wildfire.settings import Phase
from guiderail.study import Settings

READERS = ("grammar", "model", "refused", "nobody")  # what a log may have under `by`
TASK = re.compile(r"agent \d+ (?:cancel|go to \w+ \w+)")
TABLES = (".csv", ".tsv", ".txt")
# Names of columns that only number or date the orders.
BOOKKEEPING = re.compile(
    r"column_1|(order_?|row_?|line_?)?(id|index|n|no|nr|number|#)?|time.*|date"
)
PLANES = re.compile(r"(plane|agent|tanker|aircraft)s?(_?ids?)?")

log = logging.getLogger(__name__)
MAX_BYTES = 20_000_000

T = TypeVar("T", bound=BaseModel)


class Order(Settings):
    format: Literal[1] = 1
    phase: Annotated[Phase, AnyCase] | None = None  # both, if not given
    episode: int | None = Field(None, ge=0)  # every one, if not given
    step: int = Field(ge=0, lt=MAX_STEPS)
    text: str
    tasks: tuple[str, ...] = ()  # in a log, what was done
    by: str = ""

    @property
    def to_obey(self) -> str:
        return ". ".join(self.tasks) if self.by in READERS else self.text


def logged(text: str, understood: Understood, phase: Phase, episode: int, step: int) -> Order:
    tasks = (
        *(f"agent {plane} go to {REGIONS[at]}" for plane, at in understood.tasks.items()),
        *(f"agent {plane} cancel" for plane in understood.released),
    )
    return Order(phase=phase, episode=episode, step=step, text=text, tasks=tasks, by=understood.by)


def read_orders(path: Path) -> list[Order]:
    if path.suffix.lower() not in TABLES:
        return read_json_lines(path, Order)
    table = read_user_table(path, ("step", "text"), optional=("episode", "phase", "tasks", "by"))
    _check_other_columns(table)
    columns = {name: table.texts(name) for name in ("phase", "text", "by") if name in table}
    done = table.texts("tasks") if "tasks" in table else None
    steps = table.numbers("step")
    episodes = table.optional_numbers("episode") if "episode" in table else [None] * len(steps)
    orders = []
    for row, (step, episode) in enumerate(zip(steps, episodes, strict=True)):
        given: dict[str, Any] = {name: cells[row] for name, cells in columns.items() if cells[row]}
        given |= {"tasks": TASK.findall(done[row])} if done else {"by": ""}
        try:
            orders.append(Order.model_validate(given | {"step": step, "episode": episode}))
        except ValidationError as error:
            raise table.fault(row, fault_in_words(error)) from None
    return orders


def _check_other_columns(table: UserTable) -> None:
    """An order whose episode, phase or plane stood in an ignored column would apply everywhere."""
    for name, cells in table.other_columns(Order.model_fields).items():
        if BOOKKEEPING.fullmatch(name):
            continue
        filled = [cell.casefold() for cell in cells if cell]
        if PLANES.fullmatch(name):
            cure = "name the planes in 'text'"
        elif name == f"column_{table.headings.index('text') + 2}":
            cure = f"if it continues 'text', quote each text that has a {table.separator!r}"
        elif "phase" not in table and any(cell in get_args(Phase) for cell in filled):
            cure = "if it holds phases, call it 'phase'"
        elif "episode" not in table and any(map(is_number, filled)):
            cure = "if it holds episodes, call it 'episode'"
        else:
            log.warning("%s: the column '%s' is ignored", table.path, plain(name))
            continue
        raise GuiderailError(
            f"{table.path}: the column '{name}' would be ignored; {cure}. "
            f"If it is only a note, call it 'note_{name}'"
        )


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
