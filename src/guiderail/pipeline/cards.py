"""Sends model cards to the Hugging Face Hub."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from guiderail.errors import GuiderailError, suggest
from guiderail.pipeline.cache.receipts import survey
from guiderail.pipeline.plan.nodes import RANKING, Plan


def of_experiment(plan: Plan) -> dict[str, Path]:
    """The folder of each card, by its name. Stale cards are refused."""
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
    return cards


def in_folder(folder: Path) -> dict[str, Path]:
    """One card, or those in a folder. All of a card is published, so no other folder may pass."""
    places = [folder.resolve()] if _is_card(folder) else sorted(folder.glob("[!.]*"))
    if not (cards := {place.name: place for place in places if _is_card(place)}):
        raise GuiderailError(
            f"{folder}: holds no model card; `guiderail wildfire best --cards` writes them"
        )
    return cards


def _is_card(folder: Path) -> bool:
    readme = folder / "README.md"
    lines = readme.read_bytes().removeprefix(BOM_UTF8).splitlines() if readme.is_file() else []
    return lines[:1] == [b"---"] and b"model-index:" in lines


def repositories(cards: dict[str, Path], owner: str, only: Sequence[str] | None) -> dict[str, Path]:
    """The folder of each card, by the repository that it goes to."""
    for name in set(only or ()) - cards.keys():
        raise GuiderailError(f"there is no card '{name}'; {suggest(name, cards)}")
    chosen = {f"{owner}/{name}": cards[name] for name in only or cards}
    for repository in chosen:
        try:
            validate_repo_id(repository)
        except HFValidationError as error:
            raise GuiderailError(str(error)) from None
    return chosen


def upload(repository: str, folder: Path, *, public: bool) -> bool:
    """Whether the repository is now public. One that was is never made private."""
    token = get_token()
    if not token:
        raise GuiderailError("set HF_TOKEN to a token that may write, or run `hf auth login`")
    hub = HfApi(token=token)
    try:
        hub.create_repo(repository, private=not public, exist_ok=True)
        hub.upload_folder(repo_id=repository, folder_path=folder, commit_message="Upload the model")
        if public and hub.model_info(repository).private:  # `create_repo` left it as it was
            hub.update_repo_settings(repository, private=False)
        is_public = not hub.model_info(repository).private
    except Exception as error:  # the hub's client lets its transport's errors through
        cause = " ".join(str(error).split()).replace(token, "[the token]")
        raise GuiderailError(
            f"could not upload {repository} ({cause}); check the owner and HF_TOKEN, and run this "
            "again: what has been sent stays"
        ) from None
    if public and not is_public:
        raise GuiderailError(
            f"{repository} is uploaded, and the hub kept it private; see its settings"
        )
    return is_public
