"""`guiderail hanabi ...`: tools for any checkpoint."""

from typing import Annotated

from typer import Argument, Option, Typer

from guiderail.studies.hanabi.config import MAX_GAMES
from guiderail.studies.hanabi.people import commands as people
from guiderail.studies.hanabi.players import WHO, named_players

app = Typer(help="Evaluate Hanabi checkpoints, and play with them.", no_args_is_help=True)
for command in (people.play, people.replay, people.bot):
    app.command()(command)

Who = Annotated[str, Argument(help=WHO)]
Other = Annotated[str | None, Argument(help="Its partner. Default: a copy of itself.")]
Games = Annotated[int, Option(min=1, max=MAX_GAMES)]


@app.command()
def evaluate(a: Who, b: Other = None, games: Games = 5000) -> None:
    """Print, as CSV, the pair's score and habits over greedy games."""
    variant, pair = named_players(a, b or a)
    import pandas as pd

    from guiderail.studies.hanabi import matches
    from guiderail.tables import csv_text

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
) -> None:
    """Print, as CSV, the share of each reply (column) to each move (row)."""
    variant, pair = named_players(a, b or a)
    from guiderail.studies.hanabi import matches
    from guiderail.tables import csv_text

    counts = matches.action_counts(variant, matches.match(variant, pair[0], pair[1], games).games)
    totals = counts.sum(axis=1)
    shares = counts / max(totals.sum(), 1) if overall else counts.div(totals.clip(1), axis=0)
    print(csv_text(shares.round(4).reset_index()), end="")
