"""Sends the model cards that leaderboard stages wrote to the Hugging Face Hub."""

from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from guiderail.errors import GuiderailError, suggest
from guiderail.pipeline.plan import RANKING, Plan
from guiderail.pipeline.receipts import survey


def repositories(plan: Plan, owner: str, only: Sequence[str] | None) -> dict[str, Path]:
    """The folder of each card, by the repository that it goes to. Stale cards are refused."""
    status = survey(plan)
    cards: dict[str, Path] = {}
    for id, node in plan.nodes.items():
        if node.kind == "leaderboard" and id != RANKING:
            if reason := status[id].reason:
                raise GuiderailError(
                    f"{id} is not up to date ({reason}); run `snakemake leaderboard`"
                )
            cards |= {path.name: path for path in sorted(plan.folder(node).glob("cards/*"))}
    if not cards:
        raise GuiderailError(f"no study of '{plan.experiment}' has model cards")
    for name in set(only or ()) - cards.keys():
        raise GuiderailError(f"there is no card '{name}'; {suggest(name, cards)}")
    chosen = {f"{owner}/{name}": cards[name] for name in only or cards}
    for repository in chosen:
        try:
            validate_repo_id(repository)
        except HFValidationError as error:
            raise GuiderailError(str(error)) from None
    return chosen


def upload(repository: str, folder: Path, *, public: bool) -> None:
    token = get_token()
    if not token:
        raise GuiderailError("set HF_TOKEN to a token that may write, or run `hf auth login`")
    hub = HfApi(token=token)
    try:
        hub.create_repo(repository, private=not public, exist_ok=True)
        hub.upload_folder(repo_id=repository, folder_path=folder, commit_message="Upload the model")
    except Exception as error:  # the hub's client lets its transport's errors through
        cause = " ".join(str(error).split()).replace(token, "[the token]")
        raise GuiderailError(
            f"could not upload {repository} ({cause}); check the owner and HF_TOKEN, and run this "
            "again: what has been sent stays"
        ) from None
