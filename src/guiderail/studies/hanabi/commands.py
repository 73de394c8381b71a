"""`guiderail hanabi ...`: tools for any checkpoint."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from guiderail.studies.hanabi import header
from guiderail.studies.hanabi.config import MAX_GAMES
from guiderail.studies.hanabi.variants import VARIANTS, Hint, Variant
from guiderail.study import GuiderailError

if TYPE_CHECKING:
    from guiderail.studies.hanabi.agents import Player

app = Typer(help="Evaluate Hanabi checkpoints.", no_args_is_help=True)

SCRIPTED: dict[str, Hint] = {"scripted:colour": "colour", "scripted:rank": "rank"}
WHO = f"A checkpoint, the folder of a run, or one of {', '.join(SCRIPTED)}."
Who = Annotated[str, Argument(help=WHO)]
Other = Annotated[str | None, Argument(help="Its partner. Default: a copy of itself.")]
Games = Annotated[int, Option(min=1, max=MAX_GAMES)]


def _checkpoint(name: str) -> Path:
    path = Path(name) / header.FILE if Path(name).is_dir() else Path(name)
    if not path.is_file():
        raise GuiderailError(f"{path}: there is no such file. {WHO}")
    return path


def _players(*names: str) -> tuple[Variant, "Player", "Player"]:
    paths = {name: _checkpoint(name) for name in names if name not in SCRIPTED}
    variant = VARIANTS[next((header.read_header(path).variant for path in paths.values()), "full")]
    from guiderail.studies.hanabi.partner import Partner
    from guiderail.studies.hanabi.weights import load_agent

    def player(name: str) -> "Player":
        if name in SCRIPTED:
            return Partner.told(variant, SCRIPTED[name])
        return load_agent(paths[name], variant.name)

    return variant, player(names[0]), player(names[1])


@app.command()
def evaluate(a: Who, b: Other = None, games: Games = 5000) -> None:
    """Print, as CSV, the pair's score and habits over greedy games."""
    variant, *pair = _players(a, b or a)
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
    variant, *pair = _players(a, b or a)
    from guiderail.studies.hanabi import matches
    from guiderail.tables import csv_text

    counts = matches.action_counts(variant, matches.match(variant, pair[0], pair[1], games).games)
    totals = counts.sum(axis=1)
    shares = counts / max(totals.sum(), 1) if overall else counts.div(totals.clip(1), axis=0)
    print(csv_text(shares.round(4).reset_index()), end="")
