"""The embedded model's files, and the rule that one job at a time holds it in memory."""

import getpass
import logging
import os
import sys
import tempfile
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from guiderail.errors import GuiderailError
from guiderail.io.files import read_json
from guiderail.io.locks import in_turn
from guiderail.io.progress import NOTICE
from guiderail.llm.config import EMBEDDED, ModelConfig

# Weights as safetensors and settings as data: nothing that is unpickled or run.
FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]
SUBFOLDERS = ["*/*"]
SHOWN_BYTES = 50_000_000  # a file of this size has a progress bar

log = logging.getLogger(__name__)


def on_disk(model: ModelConfig) -> Path | None:
    if not model.id.startswith(EMBEDDED):
        folder = Path(model.id).expanduser()
        return folder if (folder / "config.json").is_file() else None
    if model.revision:
        with suppress(OSError, ValueError):
            folder = _snapshot(model, local_files_only=True)
            return folder if _has_weights(folder) and _has_the_rest(model, folder) else None
    return None


def _has_weights(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    shards = read_json(index)["weight_map"].values() if index.is_file() else ["model.safetensors"]
    return all((folder / shard).is_file() for shard in set(shards))


def _has_the_rest(model: ModelConfig, folder: Path) -> bool:
    """The hub's client checks a folder only once a finished download has listed its files."""
    from huggingface_hub import get_cached_repo_tree
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    try:
        return bool(get_cached_repo_tree(model.id.removeprefix(EMBEDDED), revision=folder.name))
    except CachedRepoTreeNotFoundError:
        return (folder / "tokenizer_config.json").is_file()


def fetch(model: ModelConfig) -> Path:
    """The model's folder. The network is used only if something is missing."""
    if folder := on_disk(model):
        return folder
    if not model.id.startswith(EMBEDDED):
        raise GuiderailError(f"`model`: {model.id} is not a model's folder: it has no config.json")
    try:
        folder = _snapshot(model, local_files_only=False)
    except Exception as error:  # the hub's client lets its transport's errors through
        raise GuiderailError(
            f"could not download '{model.name}' at revision '{model.revision or 'main'}' "
            f"({str(error).strip().splitlines()[0]}). Check `model` and its `revision`, and "
            "HF_TOKEN for a gated model. If this machine has no network, run `guiderail fetch`, "
            "or your program, on one that has, and that shares its HF_HOME folder"
        ) from None
    if not _has_weights(folder):
        raise GuiderailError(
            f"`model`: '{model.name}' has no whole set of safetensors weights, and no other kind "
            "is loaded; choose another model or `revision`"
        )
    return folder


def with_revision(model: ModelConfig) -> ModelConfig:
    """An embedded model that names no revision gets the newest."""
    if model.id.startswith(EMBEDDED) and not model.revision:
        return model.model_copy(update={"revision": fetch(model).name})
    return model


def _snapshot(model: ModelConfig, *, local_files_only: bool) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download
    from tqdm import tqdm

    name = model.id.removeprefix(EMBEDDED)
    wanted: dict[str, Any] = {"allow_patterns": FILES, "ignore_patterns": SUBFOLDERS}
    wanted["revision"] = model.revision or None
    if not local_files_only:
        files = [f for f in snapshot_download(name, dry_run=True, **wanted) if f.will_download]
        gigabytes = sum(file.file_size or 0 for file in files) / 1e9
        log.info("downloading %s, once: %.2f GB", model.name, gigabytes, extra=NOTICE)
        # In this thread: after Ctrl-C, `snapshot_download` waits for its own to finish their files.
        # The weights come last, so that a folder which has them all is whole.
        for file in sorted(files, key=lambda file: file.filename.endswith(".safetensors")):
            small, pause = (file.file_size or 0) < SHOWN_BYTES, 1 if sys.stderr.isatty() else 10
            bar: Any = partial(tqdm, disable=small, mininterval=pause)  # a job's log gets it too
            hf_hub_download(name, file.filename, revision=file.commit_hash, tqdm_class=bar)
    return Path(snapshot_download(name, dry_run=False, local_files_only=local_files_only, **wanted))


def sole_user() -> AbstractContextManager[None]:
    """A loaded model takes gigabytes, so jobs that share memory take turns.

    Each of Slurm's allocations has memory of its own.
    """
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    allocation = f"-{job}" if (job := os.environ.get("SLURM_JOB_ID")) else ""
    path = Path(tempfile.gettempdir()) / f"guiderail-embedded-{user}{allocation}.lock"
    return in_turn(path, "another job on this machine to finish with its embedded model")
