"""`guiderail leaderboard ...`"""

from typing import Annotated

from typer import Argument, Option, Typer

from guiderail.cli.experiments import load_plan
from guiderail.cli.printing import counted

app = Typer(help="Publish the model cards of a leaderboard.", no_args_is_help=True)


@app.command()
def upload(
    owner: Annotated[str, Argument(help="Your user or organisation on the Hugging Face Hub.")],
    experiment: Annotated[str | None, Option(help="Default: config/config.yaml's.")] = None,
    card: Annotated[list[str] | None, Option(help="Only this one; may be repeated.")] = None,
    public: Annotated[
        bool, Option("--public", help="New repositories are private without it.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the files, and send nothing.")] = False,
) -> None:
    """Upload each card, with its checkpoint, as a model repository. The key is HF_TOKEN."""
    from guiderail.files import files_under
    from guiderail.pipeline import cards

    for repository, folder in cards.repositories(load_plan(experiment), owner, card).items():
        files = files_under(folder)
        if dry_run:
            print(
                f"would upload {counted(len(files), 'file')} to {repository}:", *files, sep="\n  "
            )
        else:
            cards.upload(repository, folder, public=public)
            print(f"uploaded {counted(len(files), 'file')} to {repository}")
