"""A prior as CSV: a row for each number `said`, and a column of weights for each choice."""

from collections.abc import Sequence
from pathlib import Path

from guiderail.envs.say_select.convention import NUMBERS
from guiderail.errors import GuiderailError
from guiderail.io.files import write_atomic
from guiderail.io.user_table import read_user_table

COLUMNS = ["quit", *(f"pick_{ball}" for ball in NUMBERS)]

Prior = Sequence[Sequence[float]]


def write_prior(path: Path, prior: Prior) -> None:
    rows = [[str(said), *map(str, row)] for said, row in zip(NUMBERS, prior, strict=True)]
    write_atomic(path, "".join(",".join(row) + "\n" for row in [["said", *COLUMNS], *rows]))


def read_prior(path: Path) -> Prior:
    """Rows in the order of the numbers, each summing to 1."""
    table = read_user_table(path, ["said", *COLUMNS])
    for name in table.other_columns(COLUMNS):
        if name.startswith("pick"):
            raise GuiderailError(f"{path}: '{name}' is no choice; they are {', '.join(COLUMNS)}")
    said = table.numbers("said")
    if sorted(said) != list(NUMBERS):
        found = ", ".join(f"{number:g}" for number in said[:10])
        raise GuiderailError(f"{path}: 'said' should hold each of 1 to 5 once, but holds {found}")
    rows = list(zip(*map(table.numbers, COLUMNS), strict=True))
    for at, row in enumerate(rows):
        if min(row) < 0 or not 0 < sum(row) < float("inf"):
            raise table.fault(at, "weights cannot be negative, and one must be above zero")
    ordered = (rows[said.index(number)] for number in NUMBERS)
    return [[weight / sum(row) for weight in row] for row in ordered]
