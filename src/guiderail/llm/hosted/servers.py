"""Which server a model's answers came from. Two servers may give different weights one name."""

import logging
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from guiderail.errors import GuiderailError
from guiderail.io.files import digest, json_text, read_json, write_atomic
from guiderail.llm.config import ModelConfig
from guiderail.llm.store.writing import if_writable

FORMAT = 1

log = logging.getLogger(__name__)


def _path(store: Path, model: ModelConfig) -> Path:
    return store / "servers" / f"{digest(model.identity)[:32]}.json"


def first_served(store: Path, model: ModelConfig) -> ModelConfig | None:
    """The model that the stored answers of this identity belong to, if that is known."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        record = read_json(_path(store, model))
        return model.model_copy(
            update={"api_base": record["address"], "label": record["label"], "moved_from": None}
        )
    return None


def claim(store: Path, model: ModelConfig) -> None:
    """Before one of its answers is stored or used. The first server keeps the identity."""
    if not model.api_base:
        return
    if not first_served(store, model):
        with if_writable(), FileLock(store / "locks" / "servers"):
            if not first_served(store, model):
                record = {"address": model.moved_from or model.api_base, "label": model.short_name}
                write_atomic(_path(store, model), json_text({"format": FORMAT} | record))
    require_unclaimed(store, model)


def require_unclaimed(store: Path, model: ModelConfig) -> None:
    if fault := clash(model, first_served(store, model)):
        raise GuiderailError(fault)


def elsewhere(model: ModelConfig, other: ModelConfig) -> bool:
    addresses = {model.api_base, model.moved_from} - {None}
    return addresses.isdisjoint({other.api_base, other.moved_from})


def clash(model: ModelConfig, other: ModelConfig | None) -> str | None:
    """Why `model` may not have the answers of `other`, which has its identity.

    A `revision` names the weights, so one model that has it may move without more ado.
    """
    if not (other and model.api_base and elsewhere(model, other)):
        return None
    if model.revision and model.short_name == other.short_name:
        return None
    return (
        f"'{model.short_name}' at {model.api_base} would get the answers of '{other.short_name}' "
        f"at {other.api_base}, since both are {model.id}. If it serves other weights, give it a "
        "`revision` of its own (any text). If the same server has moved, give it "
        f'`moved_from: "{other.api_base}"`'
    )
