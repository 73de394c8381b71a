"""Tables as people save them: any separator and letter case, a title, empty rows, `0,5`."""

import csv
import io
import logging
import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import compress, dropwhile, islice, product
from pathlib import Path
from typing import NamedTuple

from guiderail.errors import GuiderailError
from guiderail.io.text import read_text

MAX_BYTES = 200_000_000
SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # rows
GROUPING_SPACES = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: thousands, or a fraction?
NUMBER = re.compile(r"[+\u2212-]?[.,]?\d[\d.,]*([eE][+-]?\d+)? ?%?")
LABEL_ENDING = re.compile(r"(?<=..)[\W_]*(id|idx|index|name|no|nr|num|number|type|#)\W*$")
NOTES = re.compile(r"(^|[\W_])(note|comment|remark|description|memo)s?($|[\W_\d])")
YES_OR_NO = ("true", "yes", "false", "no")
OPEN_QUOTE = 'a quote (") opens here and is not closed; close it, or delete it'

log = logging.getLogger(__name__)


class MissingColumnError(GuiderailError):
    pass


def heading_of(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())


@dataclass(frozen=True)
class UserTable:
    """What `read_user_table` gives. Columns are named in any letter case.

    Attributes:
        path: The file.
        separator: Between its cells.
        headings: In lower case, with `_` for spaces.
        rows: The cells, as texts.
        lines: Where each row starts in the file.
        titles: The headings as they were written.
    """

    path: Path
    separator: str
    headings: list[str]
    rows: list[list[str]]
    lines: list[int]
    titles: Sequence[str] = ()

    def __contains__(self, column: str) -> bool:
        return heading_of(column) in self.headings

    def fault(self, row: int, message: str) -> GuiderailError:
        """An error that names the line of `rows[row]`."""
        return GuiderailError(f"{self.path}, line {self.lines[row]}: {message}")

    def texts(self, column: str) -> list[str]:
        """A column's cells."""
        if self.headings.count(heading_of(column)) > 1:
            raise GuiderailError(f"{self.path}: two columns are called '{column}'")
        return self._cells(self.headings.index(heading_of(column)))

    def _cells(self, at: int) -> list[str]:
        return [row[at] if at < len(row) else "" for row in self.rows]

    def other_columns(self, known: Collection[str]) -> dict[str, list[str]]:
        """The cells of each column that is not `known`, not empty, and not named as a note."""
        skipped = set(map(heading_of, known))
        return {
            heading: cells
            for at, heading in enumerate(self.headings)
            if heading not in skipped and not NOTES.search(heading)
            if any(cells := self._cells(at))
        }

    def is_numeric(self, column: str) -> bool:
        """Whether any of a column's cells is a number, or is yes or no."""
        cells = (GROUPING_SPACES.sub("", cell) for cell in self.texts(column))
        return any(is_number(cell) or cell.lower() in YES_OR_NO for cell in cells)

    def filled(self, column: str) -> list[str]:
        """A column's cells. An empty one is refused."""
        cells = self.texts(column)
        if "" in cells:
            raise self.fault(cells.index(""), f"'{column}' is empty; fill it in or delete the row")
        return cells

    def numbers(self, column: str) -> list[float]:
        """A column's numbers, with either decimal mark. Any other cell is refused."""
        cells = [GROUPING_SPACES.sub("", c).replace("\u2212", "-") for c in self.filled(column)]
        mark = self._decimal_mark(column, cells)
        numbers = [_number(cell, mark) for cell in cells]
        for row, number in enumerate(numbers):
            if not math.isfinite(number):
                raise self.fault(row, f"'{column}' is {cells[row]!r}, which is no finite number")
        return numbers

    def optional_numbers(self, column: str) -> list[float | None]:
        """As `numbers`, with None for an empty cell."""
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
    if cell.lower() in YES_OR_NO:
        return float(cell.lower() in ("true", "yes"))
    grouping = "," if mark == "." else "."
    whole, _, fraction = cell.removesuffix("%").strip().partition(mark)
    if grouping in whole and re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(\{grouping}\d{{3}})+", whole):
        whole = whole.replace(grouping, "")
    if grouping in whole + fraction:
        return math.nan
    try:
        number = float(f"{whole}.{fraction}" if fraction else whole)
    except ValueError:
        return math.nan
    return number / 100 if cell.endswith("%") else number


def is_number(cell: str) -> bool:
    """Whether a text looks like a number, as people write them."""
    return bool(NUMBER.fullmatch(cell))


def resembles(heading: str, name: str) -> bool:
    """As `episodes`, `epsiode` and `episode_no` resemble `episode`."""
    bare = re.sub(r"[\W_]", "", LABEL_ENDING.sub("", heading))
    return SequenceMatcher(None, bare, name).ratio() >= (0.75 if len(name) > 3 else 0.85)


class _Record(NamedTuple):
    line: int  # where it starts
    cells: list[str]
    source: list[str]  # the lines of the file that it takes up

    @property
    def is_row(self) -> bool:
        return any(self.cells) and not self.cells[0].startswith(("# ", "```"))


def _records(lines: list[str], separator: str) -> Iterator[_Record]:
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for row in reader:
            yield _Record(start + 1, [cell.strip() for cell in row], lines[start : reader.line_num])
            start = reader.line_num
    except csv.Error:  # a cell has outgrown the reader's limit, which `_check_quotes` reports
        yield _Record(start + 1, [], lines[start:])


def read_user_table(
    path: Path, required: Collection[str], optional: Collection[str] = (), text: str | None = None
) -> UserTable:
    """A CSV file as a person saved it. Its header is the first row with every required column.

    Args:
        path: The file.
        required: The columns that it must have.
        optional: Others. A column whose name is nearly that of an absent one is refused.
        text: Its content, if it is not on disk. The path then only names it in messages.
    """
    text = read_text(path, MAX_BYTES) if text is None else text
    # With an empty line at the end, even a quote left open in the last row takes up two lines.
    lines = io.StringIO(text + "\n\n").readlines()
    separator, header = _header(path, lines, required)
    headings = [heading_of(cell) or f"column_{at}" for at, cell in enumerate(header.cells, 1)]
    needed = [headings.index(heading_of(column)) for column in required]
    body = []
    for record in dropwhile(lambda record: record != header, _records(lines, separator)):
        _check_quotes(path, record, separator, needed, rows=int(record.is_row and record != header))
        if record.is_row and record.cells != header.cells:  # tables may be pasted together
            body.append(record)
        elif not record.is_row and any(record.cells[len(headings) - 1 :]):
            log.warning("%s, line %d: is left out, as a comment", path, record.line)
    if not body:
        raise GuiderailError(f"{path}: has a header but no rows")
    rows, starts = [record.cells for record in body], [record.line for record in body]
    table = UserTable(path, separator, headings, rows, starts, header.cells)
    _check_widths(table)
    for heading, name in product(table.other_columns([*required, *optional]), optional):
        if name not in table and resembles(heading, name):
            raise GuiderailError(
                f"{path}: the column '{heading}' would be ignored; did you mean '{name}'? "
                f"Rename it to that or, if it is only a note, to 'note_{heading}'"
            )
    return table


def _header(path: Path, lines: list[str], required: Collection[str]) -> tuple[str, _Record]:
    closest: list[str] = []
    missing, doubts = list(required), []
    for separator in SEPARATORS:
        rows = (record for record in _records(lines, separator) if record.is_row)
        for record in islice(rows, HEADER_WITHIN):
            headings = [heading_of(cell) for cell in record.cells]
            lacks = [column for column in required if heading_of(column) not in headings]
            if not lacks:
                return separator, record
            if len(lacks) < len(missing):
                closest, missing = record.cells, lacks
            text = heading_of("".join(record.source))
            if record.source[1:] and all(heading_of(column) in text for column in required):
                doubts.append(record.line)
    if doubts:
        raise GuiderailError(f"{path}, line {doubts[0]}: {OPEN_QUOTE}")
    found = f"; its columns are {', '.join(closest)}" if closest else ""
    raise MissingColumnError(f"{path}: has no column {', '.join(map(repr, missing))}{found}")


def _check_quotes(
    path: Path, record: _Record, separator: str, needed: list[int], rows: int
) -> None:
    """A quoted cell may hold line breaks, but no lines that read as more than so many rows."""
    if len(record.source) == 1:
        return
    where = f"{path}, line {record.line}"
    try:
        list(csv.reader(record.source, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        too_long = "field limit" in str(error) and '"' not in record.source[0]
        raise GuiderailError(f"{where}: {error if too_long else OPEN_QUOTE}") from None
    split = (line.split(separator) for line in record.source if separator in line)
    like_rows = sum(
        any(is_number(cells[at].strip().strip('"')) for at in needed if at < len(cells))
        for cells in split
    )
    if like_rows > rows:
        raise GuiderailError(
            f"{where}: a quote opens here and closes on line "
            f"{record.line + len(record.source) - 1}, which makes one cell of several rows; "
            "delete both quotes or, if it is one cell, its line breaks"
        )


def _check_widths(table: UserTable) -> None:
    """A row may lack or add empty cells at its end, unless its cells could have shifted."""
    width = len(table.headings)
    odd = [(at, row) for at, row in enumerate(table.rows) if len(row) != width]
    if not odd:
        return
    whole = [row for row in table.rows if len(row) == width] or table.rows
    columns = ([row[at] for row in whole if at < len(row) and row[at]] for at in range(width))
    numeric = [2 * sum(map(is_number, cells)) > len(cells) for cells in columns]
    for at, row in odd:
        last = min(len(row), width) - 1
        number = is_number(row[last])
        if any(row[width:]) or (len(row) > width and number and not numeric[last]):
            message = f"has more cells than the header; quote any with {table.separator!r}"
            raise table.fault(at, message)
        if len(row) < width and numeric[last + number]:
            raise table.fault(
                at,
                f"has {len(row)} cells where the header has {width}, so it is unclear which is "
                f"missing; fill it in, or mark its place with a {table.separator!r}",
            )
