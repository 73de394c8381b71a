"""Commands that need no project."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from guiderail.io.text import plain

Columns = list[str] | None


def _column(meaning: str) -> Any:
    return Option(metavar="COLUMN", help=meaning)


def compare(
    file: Annotated[Path, Argument(help="A CSV table with arm, seed and the metric.")],
    metric: Annotated[str, Option(help="The column to compare on.")],
    baseline: Annotated[str, Option(help="The arm that the others are compared with.")],
    lower_is_better: Annotated[bool, Option("--lower-is-better")] = False,
    task: Annotated[Columns, _column("Its values are tasks, each judged alone.")] = None,
    condition: Annotated[Columns, _column("Its values are conditions of one task.")] = None,
    pool: Annotated[Columns, _column("Take rows together, whatever it holds.")] = None,
    last: Annotated[str | None, _column("Keep each seed's rows where it is greatest.")] = None,
    repeats: Annotated[
        Literal["mean", "last"] | None,
        Option(help="Average the rows that repeat a seed or its episode, or keep the last."),
    ] = None,
) -> None:
    """Print verdicts, as CSV, for any table of results."""
    from guiderail.io.tables import csv_text
    from guiderail.stats.comparing import compare
    from guiderail.stats.layout import Layout

    layout = Layout(task or (), condition or (), pool or (), last, repeats)
    print(plain(csv_text(compare(file, metric, baseline, lower_is_better, layout))), end="")
