"""Commands that need no project."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from guiderail.errors import GuiderailError
from guiderail.io.text import plain

Columns = list[str] | None
Arms = list[str] | None
TABLES, FOLDERS = "For a table", "For logs and charts"


def _column(meaning: str) -> Any:
    return Option(metavar="COLUMN", help=meaning, rich_help_panel=TABLES)


def _arm(meaning: str) -> Any:
    return Option(metavar="ARM", help=meaning, rich_help_panel="To say whether a model helped")


def _of_folders(meaning: str, **keys: Any) -> Any:
    return Option(help=meaning, rich_help_panel=FOLDERS, **keys)


def compare(
    file: Annotated[
        list[Path],
        Argument(help="A CSV table, or folders of Stable-Baselines3's or TensorBoard's logs."),
    ],
    baseline: Annotated[str, Option(help="The arm that the others are compared with.")],
    metric: Annotated[str | None, Option(help="The column or tag to compare on.")] = None,
    lower_is_better: Annotated[
        bool | None, Option("--lower-is-better/--higher-is-better", help="Which way is a gain.")
    ] = None,
    looks: Annotated[
        str | None, Option(metavar="10,15,20", help="Stop at the first look that decides.")
    ] = None,
    margin: Annotated[float | None, Option(help="The least gain that would matter.")] = None,
    format: Annotated[Literal["csv", "table"], Option(help="A table is for reading.")] = "csv",
    overall: Annotated[bool, Option("--overall", help="One verdict over all tasks.")] = False,
    speedup: Annotated[bool, Option("--speedup", help="Speed-ups, from curves.")] = False,
    threshold: Annotated[float | None, Option(help="What a speed-up waits for.")] = None,
    figure: Annotated[Path | None, Option(help="Draw the comparison in this PNG or PDF.")] = None,
    control: Annotated[Arms, _arm("Another arm that it must beat.")] = None,
    scrambled: Annotated[Arms, _arm("The control with its answers in a random order.")] = None,
    scripted: Annotated[Arms, _arm("An arm with right advice.")] = None,
    arm: Annotated[str | None, _column("It names the arms.")] = None,
    seed: Annotated[str | None, _column("It tells an arm's runs apart.")] = None,
    task: Annotated[Columns, _column("Its values are tasks, each judged alone.")] = None,
    condition: Annotated[Columns, _column("Its values are conditions of one task.")] = None,
    pool: Annotated[Columns, _column("Take rows together, whatever it holds.")] = None,
    last: Annotated[str | None, _column("Keep each seed's rows where it is greatest.")] = None,
    repeats: Annotated[
        Literal["mean", "last"] | None,
        Option(help="Average the rows that repeat a seed or its episode, or keep the last."),
    ] = None,
    step: Annotated[str | None, _of_folders("Compare there, or at each run's `last`.")] = None,
    window: Annotated[int | None, _of_folders("Average so many last points.", min=1)] = None,
) -> None:
    """Print verdicts for results from anywhere."""
    from guiderail.io.tables import csv_text
    from guiderail.report import compared
    from guiderail.stats.comparing import compare
    from guiderail.stats.readers.layout import Layout
    from guiderail.stats.roles import Marked

    layout = Layout(task or (), condition or (), pool or (), last, repeats, arm, seed, step, window)
    marked = Marked(control or (), scrambled or (), scripted or ())
    planned: Any = {"at_looks": _counts(looks), "margin": margin, "marked": marked}
    found = compare(file, metric, baseline, lower_is_better, layout, **planned)
    if figure:
        compared.draw(found, figure)
    if format == "table":
        print(plain(compared.in_words(found, threshold)))
    else:
        table = found.table(overall=overall, speedup=speedup, threshold=threshold)
        print(plain(csv_text(table)), end="")


def _counts(looks: str | None) -> list[int] | None:
    if looks is None:
        return None
    if not re.fullmatch(r"\[?\s*\d{1,9}([\s,;]+\d{1,9})*[\s,]*\]?", looks):
        raise GuiderailError(f"--looks should be counts of seeds, as in 10,15,20, not {looks!r}")
    return [int(count) for count in re.findall(r"\d+", looks)]
