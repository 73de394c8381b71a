"""The embedded model's files, and the rule that one job at a time holds it in memory."""

import getpass
import logging
import os
import tempfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from guiderail.errors import GuiderailError
from guiderail.io.locks import in_turn
from guiderail.llm.config import EMBEDDED, ModelConfig

# Weights as safetensors and settings as data: nothing that is unpickled or run.
FILES = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]
SUBFOLDERS = ["*/*"]

log = logging.getLogger(__name__)


def on_disk(model: ModelConfig) -> Path | None:
    if not model.id.startswith(EMBEDDED):
        folder = Path(model.id).expanduser()
        return folder if (folder / "config.json").is_file() else None
    if model.revision:
        with suppress(OSError, ValueError):
            return _snapshot(model, local_files_only=True)
    return None


def fetch(model: ModelConfig) -> Path:
    """The model's folder. The network is used only if something is missing."""
    if folder := on_disk(model):
        return folder
    if not model.id.startswith(EMBEDDED):
        raise GuiderailError(f"`model`: {model.id} is not a model's folder: it has no config.json")
    log.info("downloading %s", model.name)
    try:
        return _snapshot(model, local_files_only=False)
    except Exception as error:  # the hub's client lets its transport's errors through
        raise GuiderailError(
            f"could not download '{model.name}' at revision '{model.revision or 'main'}' "
            f"({str(error).strip().splitlines()[0]}). Check `model` and its `revision`, and "
            "HF_TOKEN for a gated model. If this machine has no network, run `guiderail fetch` "
            "on one that has, and that shares its HF_HOME folder"
        ) from None


def with_revision(model: ModelConfig) -> ModelConfig:
    """An embedded model that names no revision gets the newest."""
    if model.id.startswith(EMBEDDED) and not model.revision:
        return model.model_copy(update={"revision": fetch(model).name})
    return model


def _snapshot(model: ModelConfig, *, local_files_only: bool) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download

    name = model.id.removeprefix(EMBEDDED)
    wanted: dict[str, Any] = {"allow_patterns": FILES, "ignore_patterns": SUBFOLDERS}
    wanted["revision"] = model.revision or None
    if not local_files_only:
        # In this thread: after Ctrl-C, `snapshot_download` waits for its own to finish their files.
        for file in snapshot_download(name, dry_run=True, **wanted):
            hf_hub_download(name, file.filename, revision=file.commit_hash)
    return Path(snapshot_download(name, dry_run=False, local_files_only=local_files_only, **wanted))


def sole_user() -> AbstractContextManager[None]:
    """A loaded model takes gigabytes, so jobs that share memory take turns.

    Each of Slurm's allocations has memory of its own.
    """
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    allocation = f"-{job}" if (job := os.environ.get("SLURM_JOB_ID")) else ""
    path = Path(tempfile.gettempdir()) / f"guiderail-embedded-{user}{allocation}.lock"
    return in_turn(path, "another job on this machine to finish with its embedded model")
