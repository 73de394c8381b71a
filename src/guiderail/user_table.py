"""Tables as people save them: any separator and letter case, a title, empty rows, `0,5`."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import compress, islice
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.text import read_text

MAX_BYTES = 200_000_000
SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows
GROUPING_SPACES = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: thousands, or a fraction?


def _heading(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())


@dataclass(frozen=True)
class UserTable:
    path: Path
    separator: str
    headings: list[str]
    rows: list[list[str]]
    lines: list[int]

    def __contains__(self, column: str) -> bool:
        return _heading(column) in self.headings

    def fault(self, row: int, message: str) -> GuiderailError:
        return GuiderailError(f"{self.path}, line {self.lines[row]}: {message}")

    def texts(self, column: str) -> list[str]:
        if self.headings.count(_heading(column)) > 1:
            raise GuiderailError(f"{self.path}: two columns are called '{column}'")
        at = self.headings.index(_heading(column))
        return [row[at] if at < len(row) else "" for row in self.rows]

    def filled(self, column: str) -> list[str]:
        cells = self.texts(column)
        if "" in cells:
            raise self.fault(cells.index(""), f"'{column}' is empty; fill it in or delete the row")
        return cells

    def numbers(self, column: str) -> list[float]:
        cells = [GROUPING_SPACES.sub("", c).replace("\u2212", "-") for c in self.filled(column)]
        mark = self._decimal_mark(column, cells)
        numbers = [_number(cell, mark) for cell in cells]
        for row, number in enumerate(numbers):
            if not math.isfinite(number):
                raise self.fault(row, f"'{column}' is {cells[row]!r}, which is no finite number")
        return numbers

    def optional_numbers(self, column: str) -> list[float | None]:
        cells = self.texts(column)
        rows, lines = list(compress(self.rows, cells)), list(compress(self.lines, cells))
        numbers = iter(replace(self, rows=rows, lines=lines).numbers(column))
        return [next(numbers) if cell else None for cell in cells]

    def _decimal_mark(self, column: str, cells: list[str]) -> str:
        unsure = None
        for row, cell in enumerate(cells):
            marks = re.findall(r"[.,]", cell)
            if EITHER_WAY.fullmatch(cell):
                if marks == [","] or self.separator == ";":
                    unsure = row
            elif marks and marks.count(marks[-1]) == 1:
                return str(marks[-1])
        if unsure is not None:
            raise self.fault(
                unsure,
                f"'{column}' is {cells[unsure]!r}, which could be thousands or a fraction; "
                "save numbers with no thousands separator, or with a fourth decimal",
            )
        return "."


def _number(cell: str, mark: str) -> float:
    """NaN for whatever is no number."""
    if cell.lower() in ("true", "yes", "false", "no"):
        return float(cell.lower() in ("true", "yes"))
    grouping = "," if mark == "." else "."
    whole, _, fraction = cell.removesuffix("%").strip().partition(mark)
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(\{grouping}\d{{3}})+", whole):
        whole = whole.replace(grouping, "")
    if grouping in whole + fraction:
        return math.nan
    try:
        number = float(f"{whole}.{fraction}" if fraction else whole)
    except ValueError:
        return math.nan
    return number / 100 if cell.endswith("%") else number


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("# "):
                yield reader.line_num, cells
    except csv.Error as error:
        raise GuiderailError(f"{path}, line {reader.line_num}: {error}") from None


def read_user_table(path: Path, required: Collection[str]) -> UserTable:
    """The header is the first row that names every required column."""
    text = read_text(path, MAX_BYTES)
    closest: list[str] = []
    missing = list(required)
    for separator in SEPARATORS:
        rows = _rows(path, text, separator)
        for _, cells in islice(rows, HEADER_WITHIN):
            headings = [_heading(cell) for cell in cells]
            lacks = [column for column in required if _heading(column) not in headings]
            if not lacks:
                body = [(line, row) for line, row in rows if row != cells]  # tables pasted together
                return _table(path, separator, headings, body)
            if len(lacks) < len(missing):
                closest, missing = cells, lacks
    found = f"; its columns are {', '.join(closest)}" if closest else ""
    raise GuiderailError(f"{path}: has no column {', '.join(map(repr, missing))}{found}")


def _table(
    path: Path, separator: str, headings: list[str], body: list[tuple[int, list[str]]]
) -> UserTable:
    if not body:
        raise GuiderailError(f"{path}: has a header but no rows")
    table = UserTable(path, separator, headings, [row for _, row in body], [n for n, _ in body])
    for at, row in enumerate(table.rows):
        if any(row[len(headings) :]):
            raise table.fault(at, f"has more cells than the header; quote any with {separator!r}")
    return table
