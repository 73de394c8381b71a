"""`guiderail.compare`."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from guiderail.errors import GuiderailError
from guiderail.stats import comparing
from guiderail.stats.layout import Layout

NAME = "the table"
FLAG = re.compile(r"`--(task|condition|pool|last|repeats) (.+?)`")
LINE = re.compile(r"\bline (\d+)")


def compare(
    table: pd.DataFrame | str | Path,
    *,
    metric: str,
    baseline: str,
    lower_is_better: bool = False,
    task: str | Sequence[str] = (),
    condition: str | Sequence[str] = (),
    pool: str | Sequence[str] = (),
    last: str | None = None,
    repeats: Literal["mean", "last"] | None = None,
) -> pd.DataFrame:
    """A verdict on each arm against a baseline, from any table of results.

    The seed is the unit of evidence, so its rows are averaged first. A column that seems to split
    the rows, such as an environment's name, is refused until an argument says what it is.

    Args:
        table: A DataFrame or a CSV file, with the columns `arm`, `seed` and the metric.
        metric: The column to compare on.
        baseline: The arm that the others are compared with.
        lower_is_better: Which way is a gain.
        task: Columns whose values are tasks, each judged alone.
        condition: Columns whose values are conditions of one task.
        pool: Columns whose rows are taken together, whatever they hold.
        last: A column such as `step`. Each seed keeps its rows where that is greatest.
        repeats: Whether rows that repeat a seed or its episode are averaged, or the last is kept.
    """
    if repeats not in (None, "mean", "last"):
        raise GuiderailError(f"`repeats` should be 'mean' or 'last', but is {repeats!r}")
    named = ([names] if isinstance(names, str) else names for names in (task, condition, pool))
    layout = Layout._make([*named, last, repeats])
    text = None if isinstance(table, str | Path) else _as_text(pd.DataFrame(table))
    path = Path(table if isinstance(table, str | Path) else NAME)
    try:
        return comparing.compare(path, metric, str(baseline), lower_is_better, layout, text)
    except GuiderailError as error:
        raise GuiderailError(_for_python(str(error), in_memory=text is not None)) from None


def _as_text(table: pd.DataFrame) -> str:
    """So that it gets every check that a file gets."""
    levels = [name for name in table.index.names if name and name not in table.columns]
    return (table.reset_index(levels) if levels else table).to_csv(index=False)


def _for_python(message: str, *, in_memory: bool) -> str:
    """The reader's messages speak of a command's flags, and of a file's lines."""
    message = FLAG.sub(lambda flag: f"`{flag[1]}={shlex.split(flag[2])[0]!r}`", message)
    message = re.sub(r"--(task|condition|last)\b", r"`\1`", message)
    return LINE.sub(lambda line: f"row {int(line[1]) - 2}", message) if in_memory else message
