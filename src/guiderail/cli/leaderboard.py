"""`guiderail leaderboard ...`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from guiderail.cli.experiments import counted, load_plan
from guiderail.errors import GuiderailError

app = Typer(help="Publish the model cards of a leaderboard.", no_args_is_help=True)


@app.command()
def upload(
    owner: Annotated[str, Argument(help="Your user or organisation on the Hugging Face Hub.")],
    experiment: Annotated[str | None, Option(help="Default: config/config.yaml's.")] = None,
    folder: Annotated[
        Path | None, Option("--from", help="A folder of cards, in place of an experiment's.")
    ] = None,
    card: Annotated[list[str] | None, Option(help="Only this one; may be repeated.")] = None,
    public: Annotated[
        bool, Option("--public", help="Make each public. Without it, new ones are private.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the files, and send nothing.")] = False,
) -> None:
    """Upload each card, with its checkpoint, as a model repository. The key is HF_TOKEN."""
    from guiderail.io.files import files_under
    from guiderail.pipeline import cards

    if folder and experiment:
        raise GuiderailError("give --from or --experiment, and not both")
    found = cards.in_folder(folder) if folder else cards.of_experiment(load_plan(experiment))
    for repository, source in cards.repositories(found, owner, card).items():
        files = files_under(source)
        if dry_run:
            print(
                f"would upload {counted(len(files), 'file')} to {repository}:", *files, sep="\n  "
            )
        else:
            seen = "public" if cards.upload(repository, source, public=public) else "private"
            print(f"uploaded {counted(len(files), 'file')} to {repository}, which is {seen}")
