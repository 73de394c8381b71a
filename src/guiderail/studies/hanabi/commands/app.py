"""`guiderail hanabi ...`: tools for any checkpoint."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from guiderail.errors import GuiderailError
from guiderail.studies.hanabi.commands.people import commands as people
from guiderail.studies.hanabi.commands.people.commands import require_writable
from guiderail.studies.hanabi.commands.players import SCRIPTED, WHO, named_players
from guiderail.studies.hanabi.config import MAX_GAMES, HanabiConfig

PICTURES = (".png", ".pdf")

app = Typer(help="Evaluate Hanabi checkpoints, and play with them.", no_args_is_help=True)
for command in (people.play, people.replay, people.bot):
    app.command()(command)

Who = Annotated[str, Argument(help=WHO)]
Other = Annotated[str | None, Argument(help="Its partner. Default: a copy of itself.")]
Games = Annotated[int, Option(min=1, max=MAX_GAMES, help="How many are played.")]
STUDY = "hanabi"

Experiment = Annotated[
    str | None, Option(help="Whose settings to use. Default: that of config/config.yaml.")
]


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
        from guiderail.studies.hanabi.plots import draw_pair

        draw_pair(output, of_row, of_all, f"{games:,} games of {a} with {b or 'itself'}.")


@app.command()
def belief(
    context: Context,
    checkpoint: Who,
    output: Annotated[Path, Option(dir_okay=False, help="The new .safetensors file.")],
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="Repeats a run.")] = 0,
    experiment: Experiment = None,
) -> None:
    """Train a belief model on a player's self-play. Print, as CSV, how well it guesses."""
    if output.exists():
        raise GuiderailError(f"{output}: is there already; give --output a new name")
    output, checkpoint = output.resolve(), _resolved(checkpoint)
    config: HanabiConfig = context.obj.config(STUDY, experiment)
    variant, (policy,) = named_players(checkpoint)
    require_writable(output)
    from guiderail.io.tables import csv_text
    from guiderail.studies.hanabi.evaluation.search import lone

    model = lone.train_belief(variant, policy, config.belief, seed, output)
    print(csv_text(lone.cross_entropy(model, policy, config.search.belief_games)), end="")


@app.command()
def search(
    context: Context,
    checkpoint: Who,
    belief: Annotated[Path, Option(dir_okay=False, help="Its belief model: ours, or a .pthw.")],
    partner: Annotated[str | None, Argument(help="Default: a copy of itself.")] = None,
    deals: Annotated[int | None, Option(min=1, help="Default: `search.deals`.")] = None,
    experiment: Experiment = None,
) -> None:
    """Print, as CSV, a player's score on the same deals with search and without."""
    if not belief.is_file():
        raise GuiderailError(f"{belief}: there is no such file; `hanabi belief` trains one")
    belief, names = belief.resolve(), [_resolved(checkpoint), _resolved(partner or checkpoint)]
    config: HanabiConfig = context.obj.config(STUDY, experiment)
    variant, (policy, other) = named_players(*names)
    from guiderail.io.tables import csv_text
    from guiderail.studies.hanabi.evaluation.search import lone

    model, deals = lone.named_belief(belief, variant), deals or config.search.deals
    print(csv_text(lone.gain(model, policy, other, config.search, deals)), end="")


def _resolved(name: str) -> str:
    """Reading the config changes to the project's root."""
    return name if name in SCRIPTED else str(Path(name).resolve())
