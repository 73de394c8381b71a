"""`guiderail hanabi ...`: tools for any checkpoint."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from guiderail.errors import GuiderailError
from guiderail.studies.hanabi.commands.people import commands as people
from guiderail.studies.hanabi.commands.players import WHO, named_players
from guiderail.studies.hanabi.config import MAX_GAMES
from guiderail.studies.hanabi.evaluation.search import commands as search

PICTURES = (".png", ".pdf")

app = Typer(help="Evaluate Hanabi checkpoints, and play with them.", no_args_is_help=True)
for command in (people.play, people.replay, people.bot, search.belief, search.search):
    app.command()(command)

Who = Annotated[str, Argument(help=WHO)]
Other = Annotated[str | None, Argument(help="Its partner. Default: a copy of itself.")]
Games = Annotated[int, Option(min=1, max=MAX_GAMES, help="How many are played.")]


@app.command()
def evaluate(a: Who, b: Other = None, games: Games = 5000) -> None:
    """Print, as CSV, the pair's score and habits over greedy games."""
    variant, pair = named_players(a, b or a)
    import pandas as pd

    from guiderail.io.tables import csv_text
    from guiderail.studies.hanabi.evaluation import matches

    found = matches.match(variant, pair[0], pair[1], games)
    row = {"a": a, "b": b or a, "variant": variant.name} | matches.outcome(variant, found)
    print(csv_text(pd.DataFrame([row | matches.habits(variant, found.games)]).round(4)), end="")


@app.command()
def action_matrix(
    a: Who,
    b: Other = None,
    games: Games = 1000,
    overall: Annotated[
        bool, Option("--overall", help="Shares of all pairs, not of a row.")
    ] = False,
    output: Annotated[
        Path | None, Option(dir_okay=False, help="Also draw both kinds of share, as .png or .pdf.")
    ] = None,
) -> None:
    """Print, as CSV, the share of each reply (column) to each move (row). --output draws it."""
    if output and output.suffix.lower() not in PICTURES:
        raise GuiderailError(f"{output}: --output should end in {' or '.join(PICTURES)}")
    variant, pair = named_players(a, b or a)
    from guiderail.io.tables import csv_text
    from guiderail.studies.hanabi.evaluation import matches

    counts = matches.action_counts(variant, matches.match(variant, pair[0], pair[1], games).games)
    totals = counts.sum(axis=1)
    of_row, of_all = counts.div(totals.clip(1), axis=0), counts / max(totals.sum(), 1)
    print(csv_text((of_all if overall else of_row).round(4).reset_index()), end="")
    if output:
        from guiderail.studies.hanabi.figures.picture import draw_pair

        draw_pair(output, of_row, of_all, f"{games:,} games of {a} with {b or 'itself'}.")
