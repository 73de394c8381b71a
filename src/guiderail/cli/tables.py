"""Commands that need no project."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from guiderail.text import plain


def compare(
    file: Annotated[Path, Argument(help="A CSV table with arm, seed and the metric.")],
    metric: Annotated[str, Option(help="The column to compare on.")],
    baseline: Annotated[str, Option(help="The arm that the others are compared with.")],
    lower_is_better: Annotated[bool, Option("--lower-is-better")] = False,
) -> None:
    """Print verdicts, as CSV, for any table of results."""
    from guiderail.report.compare import compare
    from guiderail.tables import csv_text

    print(plain(csv_text(compare(file, metric, baseline, lower_is_better))), end="")
