"""The `guiderail` command: argument parsing and printing. Commands import their work on use."""

import atexit
import gc
import io
import logging
import signal
import sys
from contextlib import nullcontext
from pkgutil import resolve_name

import typer

from guiderail.cli import accepting, advice, experiments, leaderboard, models, suite, tables
from guiderail.cli.project import Project
from guiderail.errors import GuiderailError, in_words
from guiderail.io.text import plain
from guiderail.pipeline.schedulers.supervisor import supervised

app = typer.Typer(
    help="Did a language model's guidance help? `snakemake all` and `dvc repro` find out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, and so a key
)
for command in (
    experiments.init,
    experiments.upgrade,
    experiments.check,
    suite.suite,
    advice.advice,
    accepting.accept,
    experiments.report,
    experiments.wandb,
    tables.compare,
    *models.COMMANDS,
    experiments.plan,
    experiments.stage,
):
    app.command()(command)
app.add_typer(leaderboard.app, name="leaderboard")


def _add_study_commands() -> None:
    from guiderail.pipeline.plan.registry import load_study, study_names

    for name in sorted(study_names()):
        try:
            if commands := load_study(name).commands:
                app.add_typer(resolve_name(commands), name=name)
        except GuiderailError as error:  # one broken package must not take the others' commands
            print(plain(f"warning: {error}"), file=sys.stderr)


def main() -> None:
    gc.set_threshold(100_000)  # at Python's 700, a quarter of the time to import JAX goes on this
    atexit.register(gc.freeze)  # or Python would search every object for garbage as it exits
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a model's letters
    logging.basicConfig(format="%(message)s")
    logging.raiseExceptions = False  # the terminal may be a file on a full disk
    logging.getLogger("guiderail").setLevel(logging.INFO)
    builtin = {getattr(info.callback, "__name__", "") for info in app.registered_commands}
    command = "".join(sys.argv[1:2]).replace("-", "_")
    if command not in builtin:  # jobs need not load every study
        _add_study_commands()
    try:
        # These try a user's environment. `stage` is supervised inside, where its name is known.
        with supervised() if command in ("check", "accept", "suite") else nullcontext():
            app(prog_name="guiderail", obj=Project())
    except (GuiderailError, OSError) as error:
        sys.exit(f"error: {plain(in_words(error))}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
