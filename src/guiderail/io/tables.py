"""The CSV files that guiderail writes, and reads back."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

NAMES = (
    *("study", "task", "backend", "condition", "arm", "baseline", "partner_arm"),
    *("metric", "model", "revision", "player", "action", "finding", "text", "matched_by"),
)
FORMULA = r"^(?=[=+\-@\t\r])"  # how a cell starts that a spreadsheet would run


def csv_text(table: pd.DataFrame) -> str:
    """A table as CSV, with 12 figures. No text in it can run as a spreadsheet's formula."""
    texts = table.select_dtypes(["str", "object"]).replace(FORMULA, "'", regex=True)
    return table.assign(**texts).to_csv(index=False, lineterminator="\n", float_format="%.12g")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Save a table as `csv_text` gives it.

    Args:
        path: The file.
        table: The table.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(csv_text(table), "utf-8", newline="")


def labelled(table: pd.DataFrame, **labels: str | int) -> pd.DataFrame:
    """A table with new first columns, which say whose rows these are.

    Args:
        table: The rows.
        labels: One value for each new column, such as `task`, `backend`, `arm` and `seed`.
    """
    return table.assign(**labels)[[*labels, *table.columns.difference(list(labels), sort=False)]]


def join_tables(out: Path, folders: Sequence[Path], names: Sequence[str]) -> None:
    """Each named table, from all the folders in turn."""
    for name in names:
        write_table(out / name, pd.concat(read_table(folder / name) for folder in folders))


def read_table(path: Path) -> pd.DataFrame:
    """What `write_table` saved. Names stay text, even `NA`, `007` or nothing at all.

    Args:
        path: The file.
    """
    numeric = pd.read_csv(path, nrows=0).columns.difference(list(NAMES))
    return pd.read_csv(
        path,
        dtype=dict.fromkeys(NAMES, str),
        keep_default_na=False,
        na_values={column: [""] for column in numeric},
    )
