"""`guiderail hanabi belief` and `search`, for a checkpoint that no experiment names."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from guiderail.errors import GuiderailError
from guiderail.studies.hanabi.commands.people.commands import Checkpoint, require_writable
from guiderail.studies.hanabi.commands.players import SCRIPTED, named_players
from guiderail.studies.hanabi.config import HanabiConfig

STUDY = "hanabi"

Experiment = Annotated[
    str | None, Option(help="Whose settings to use. Default: that of config/config.yaml.")
]


def belief(
    context: Context,
    checkpoint: Checkpoint,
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


def search(
    context: Context,
    checkpoint: Checkpoint,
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
