"""The rows of a user's table of results, as episodes: which task, arm and seed each belongs to."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import pandas as pd

from guiderail.io.text import plain
from guiderail.io.user_table import UserTable
from guiderail.stats.readers import other_columns
from guiderail.stats.readers.other_columns import RUN, SETTING

OURS = ("task", "backend", "arm", "seed", "episode")
TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
STATISTICS = (*TOTALS, "all", "avg", "median", "min", "max", "std", "sd", "sem")

log = logging.getLogger(__name__)


class Layout(NamedTuple):
    """What the user says of a table's columns, of seeds that repeat, and of logs' steps."""

    task: Sequence[str] = ()
    condition: Sequence[str] = ()
    pool: Sequence[str] = ()
    last: str | None = None
    repeats: Literal["mean", "last"] | None = None
    arm: str | None = None
    seed: str | None = None
    step: str | None = None
    window: int | None = None

    @property
    def columns(self) -> list[str]:
        return [*self.task, *self.condition, *self.pool, *filter(None, [self.last])]


def episodes_in(table: UserTable, metric: str, layout: Layout) -> pd.DataFrame:
    """The setting, `arm`, `seed` and `value` of each row that counts, indexed as in the table."""
    path, named = table.path, layout.columns
    rows = pd.DataFrame(_runs(table, layout) | {"value": table.numbers(metric)})
    if layout.last:
        rows = _at_last(table, rows, layout.last)
    others = pd.DataFrame(table.other_columns([*RUN, metric, *named]), range(len(table.rows)))
    others = others.loc[rows.index]
    counters = other_columns.episode_counters(others)
    rows["episode"] = _joined(table, [*counters, *layout.pool], filled=False)
    if layout.repeats == "last":
        rows = rows.drop_duplicates([*RUN, "episode"], keep="last")
    # A study may add any column to guiderail's own episodes.csv, and none of them splits it.
    if not all(column in table for column in OURS):
        unknown = others.loc[rows.index].drop(columns=counters)
        other_columns.check(path, rows, unknown, numbered=bool(counters))
    if counters and not layout.repeats:
        rows = rows.drop_duplicates()
    if not layout.repeats:
        _check_repeats(table, rows, others, numbered=bool(counters))
    return rows


def curves_in(table: UserTable, metric: str, layout: Layout) -> pd.DataFrame:
    """Each run's mean `value` at each `step`, which is the column that `layout.last` names."""
    steps = table.numbers(layout.last or "step")
    rows = pd.DataFrame(_runs(table, layout) | {"step": steps, "value": table.numbers(metric)})
    points = rows.groupby([*RUN, "step"], as_index=False)[["value"]]
    return points.last() if layout.repeats == "last" else points.mean()


def _runs(table: UserTable, layout: Layout) -> dict[str, Sequence[str]]:
    arms = _names(table, "arm", table.filled("arm"))
    if arms[-1].casefold().rstrip(":") in TOTALS and arms.count(arms[-1]) == 1:
        raise table.fault(len(arms) - 1, f"'{arms[-1]}' looks like no arm; delete a row of totals")
    seeds = [*map(cache(_whole), table.filled("seed"))]
    for seed in dict.fromkeys(seeds):
        if seed.casefold().rstrip(":") in STATISTICS:
            message = f"'{seed}' looks like no seed; delete a row of statistics"
            raise table.fault(seeds.index(seed), message)
    added = {"task": layout.task, "condition": layout.condition}
    taken = [column.casefold() for column in (*layout.task, *layout.condition, *layout.pool)]
    found: dict[str, Sequence[str]] = {}
    for field in SETTING:
        columns = list(added.get(field, ()))
        if field in table and field not in taken:
            columns.insert(0, field)
        # A task that is named on some rows alone may be meant for those below, as in merged cells.
        found[field] = _joined(table, columns, filled=field != "condition").tolist()
    return found | {"arm": arms, "seed": seeds}


def _whole(cell: str) -> str:
    """A spreadsheet may turn 7 into 7.0, or drop the zeros of 007."""
    return re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", cell)


def _joined(table: UserTable, columns: Sequence[str], filled: bool) -> "pd.Series[str]":
    """One name a row, from its cells in all these columns."""
    parts = [
        _names(table, column, table.filled(column) if filled else table.texts(column))
        for column in columns
        if any(table.texts(column))
    ]
    names = ["/".join(cells) for cells in zip(*parts, strict=True)]
    return pd.Series(names or "", range(len(table.rows)))


def _names(table: UserTable, column: str, cells: list[str]) -> list[str]:
    """Names that differ only in case, a full stop or Unicode's form may be one thing or two."""
    first: dict[str, str] = {}
    for cell in dict.fromkeys(cells):
        bare = unicodedata.normalize("NFKC", cell).casefold().strip(".\u200b\ufeff")
        if (other := first.setdefault(bare, cell)) != cell:
            message = f"{column} {cell!r} is also spelled {other!r}; use one spelling"
            raise table.fault(cells.index(cell), message)
    return cells


def _at_last(table: UserTable, rows: pd.DataFrame, column: str) -> pd.DataFrame:
    rows = rows.assign(at=table.numbers(column))
    rows = rows[rows["at"] == rows.groupby(RUN)["at"].transform("max")]
    furthest = rows.groupby(SETTING)["at"].transform("max")
    for _, row in rows.assign(furthest=furthest)[rows["at"] < furthest].head(1).iterrows():
        ends = f"ends at {column} {row['at']:g}, and others at {row['furthest']:g}"
        log.warning(plain(f"seed {row['seed']} of arm '{row['arm']}' {ends}"))
    return rows.drop(columns="at")


def _check_repeats(
    table: UserTable, rows: pd.DataFrame, others: pd.DataFrame, numbered: bool
) -> None:
    """Rows that no column numbers are episodes only if each seed of an arm has as many."""
    alike = rows.groupby([*RUN, "episode"], sort=False)["value"]
    counts = alike.transform("size")
    suspect = alike.transform("nunique") > 1
    if not numbered:
        by_arm = counts.groupby([rows[column] for column in (*SETTING, "arm")])
        alone = counts.groupby([rows[column] for column in SETTING]).transform("min") == 1
        uneven = by_arm.transform("min") < by_arm.transform("max")
        if suspect.any() and not (suspect & (alone | uneven)).any():
            log.info("the rows of each seed are averaged, as its episodes")
        suspect &= alone | uneven
    if not suspect.any():
        return
    group = alike.ngroup()
    most = rows[group == group[suspect].iloc[int(counts[suspect].argmax())]]
    first, second = most.drop_duplicates("value").index[:2]
    differing = [f"'{name}'" for name, cells in others.items() if cells[first] != cells[second]]
    what = f"seed {rows['seed'][first]} of arm '{rows['arm'][first]}'"
    what = f"an episode of {what}" if numbered else what
    message = (
        f"{what} is on line {table.lines[first]} too. Add `--repeats last` if a later row replaces "
        "an earlier, as a rerun does, or `--repeats mean` to average them"
    )
    if differing:
        message += (
            f". The two lines differ in {', '.join(differing)}; if such a column splits the "
            "rows, name it with --task, --condition or --last"
        )
    raise table.fault(second, message)
