"""The `guiderail` command: argument parsing and printing. Commands import their work on use."""

import logging
import sys
from pkgutil import resolve_name

import typer

from guiderail.cli import experiments, models, tables
from guiderail.cli.printing import plain
from guiderail.errors import GuiderailError

app = typer.Typer(
    help="Did a language model's guidance help? `snakemake all` and `dvc repro` find out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, and so a key
)
for command in (
    experiments.check,
    tables.compare,
    models.ask,
    models.transcript,
    models.fetch,
    models.answer,
    experiments.plan,
    experiments.stage,
):
    app.command()(command)


def _add_study_commands(word: str) -> None:
    """A study's own tools are loaded only when it is named, since they may import anything."""
    from guiderail.pipeline.registry import load_study, study_names

    if word in study_names() and (commands := load_study(word).commands):
        app.add_typer(resolve_name(commands), name=word)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("guiderail").setLevel(logging.INFO)
    builtin = {getattr(info.callback, "__name__", "") for info in app.registered_commands}
    if sys.argv[1:] and sys.argv[1] not in builtin | {"--help"}:
        _add_study_commands(sys.argv[1])
    try:
        app(prog_name="guiderail")
    except (GuiderailError, OSError) as error:
        sys.exit(f"error: {plain(str(error))}")
