"""`guiderail.get_model`."""

import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from platformdirs import user_cache_path
from pydantic_core import to_jsonable_python

from guiderail.api.arithmetic import prepare_torch
from guiderail.errors import GuiderailError
from guiderail.io.shipped import shipped
from guiderail.io.yaml_file import Documents
from guiderail.llm.client import Client, Value
from guiderail.llm.config import DEFAULT_MODEL, Asking, ModelConfig, refusal
from guiderail.llm.embedded import weights
from guiderail.llm.record import Reply, Request
from guiderail.llm.review import ASK_AGAIN
from guiderail.llm.source import Source
from guiderail.llm.store.answers import Store
from guiderail.llm.store.ledger import Ledger
from guiderail.pipeline import layout
from guiderail.pipeline.cache import unusable
from guiderail.pipeline.plan import served
from guiderail.pipeline.plan.config import model_context

NAME = "python"  # of the experiment, and of the ledger in a folder that the user names
CURE = "give `ask_again=True` to `guiderail.get_model`, or as a key of `model`"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Account:
    """Where answers are kept, and the ledger that counts their cost."""

    store: Path
    ledger: str

    @classmethod
    def of(cls, store: str | Path | None) -> "Account":
        """Unrelated programs share the user's cache, so there each has a ledger of its own."""
        if store is None:
            return cls(user_cache_path("guiderail") / "store", f"{NAME}-{uuid4().hex[:12]}")
        return cls(Path(store).expanduser().absolute(), NAME)

    def context(self, root: Path) -> dict[str, Any]:
        """What config is validated with."""
        return model_context(NAME, layout.Folders(root, self.store), shipped(layout.CATALOG))


class StoredModel(Client):
    """A `guiderail.study.Model` that looks in its store before it asks. Threads may share it."""

    def __init__(
        self, config: ModelConfig, asking: Asking, account: Account, ask_again: bool = False
    ) -> None:
        prepare_torch()
        self.config, self.asking, self.account = config, asking, account
        self._ledger, self._lock = Ledger(account.store, account.ledger), threading.Lock()
        self.ask_again = ask_again
        if ask_again:
            unusable.discard_stored(config, asking, Store(account.store), self._ledger)
        source = Source(config, asking, Store(account.store), self._ledger, takes_turns=False)
        super().__init__(source, journal=None)

    def __repr__(self) -> str:
        return f"<guiderail model {self.config.name}, with its answers in {self.account.store}>"

    @property
    def spent_usd(self) -> float:
        """What counts against its budget so far."""
        return self._ledger.spent()

    def _read(
        self, requests: list[Request], read: Callable[[int, Reply], Value]
    ) -> list[Value | None]:
        with self._lock:
            try:
                values = super()._read(requests, read)
            except GuiderailError as error:
                error.args = (reworded(error, self.account.ledger, CURE),)
                raise
        if any(value is None for value in values) and not self.config.embedded:
            log.warning("unusable answers are stored too; to replace them, %s", CURE)
        return values


def get_model(
    name: str | None = None,
    *,
    store: str | Path | None = None,
    ask_again: bool = False,
    **keys: Any,
) -> StoredModel:
    """A language model whose answers are stored, so that each is paid for once.

    Args:
        name: A name in guiderail's list of models, `PROVIDER/MODEL` for LiteLLM,
            `embedded/HUGGING_FACE_ID` or `./FOLDER`. By default, the embedded model.
        store: The folder of answers. The budget covers all that Python has used from it. By
            default it is in the user's cache, and the budget covers this object alone.
        ask_again: Whether to discard this model's unusable answers from the store, so that their
            questions are asked again. Use it once you have mended the server.
        keys: The keys of a model, such as `api_base`, `price` and `temperature`, and those of
            asking, such as `budget_usd` and `offline`.
    """
    account, (asking, own) = Account.of(store), split_asking(keys, "guiderail.get_model")
    config = model_config({"name": name or DEFAULT_MODEL} | own, account, "guiderail.get_model")
    folders = layout.Folders(account.store, account.store)
    faults = [fault for _, fault in served.clashes([config], folders)]
    if refused := refusal(config, asking):
        faults.append(": ".join(refused))
    if faults:
        raise GuiderailError(f"guiderail.get_model: {faults[0]}")
    return StoredModel(config, asking, account, ask_again)


def reworded(error: GuiderailError, ledger: str, cure: str) -> str:
    """With Python's `cure` for unusable answers, in place of a project's command."""
    message = str(error).replace(ASK_AGAIN.format(ledger), cure)
    return message.replace("`max_unusable: 1`", "`max_unusable=1`")


def as_data(value: Any) -> Any:
    """As a YAML file would give it. Tuples, ranges and arrays become lists."""

    def fallback(other: Any) -> Any:
        if hasattr(other, "tolist") or isinstance(other, range):
            return list(other) if isinstance(other, range) else other.tolist()
        raise GuiderailError(f"should be numbers, texts, lists or dicts, but holds {other!r:.60}")

    return to_jsonable_python(value, fallback=fallback)


def plain_keys(keys: Mapping[str, Any], caller: str) -> dict[str, Any]:
    """`lambda_` stands for `lambda`, which Python keeps for itself."""
    data = {}
    for key, value in keys.items():
        try:
            data[key.removesuffix("_")] = as_data(value)
        except GuiderailError as error:
            raise GuiderailError(f"{caller}: {key}: {error}") from None
    return data


def split_asking(
    keys: Mapping[str, Any], caller: str, base: Asking | None = None
) -> tuple[Asking, dict[str, Any]]:
    """The rules of asking, and all other keys."""
    data, documents = plain_keys(keys, caller), Documents()
    documents.note(data, caller)
    own = {key: data.pop(key) for key in list(data) if key in Asking.model_fields}
    asking = documents.validate(Asking, dict(base or Asking()) | own)
    if asking.relay:
        raise documents.fault(("relay",), "is only for jobs under a scheduler")
    return asking, data


def model_config(given: str | Mapping[str, Any], account: Account, caller: str) -> ModelConfig:
    """An embedded model with no revision gets the newest."""
    documents = Documents()
    documents.note({}, caller)
    config = documents.validate(ModelConfig, given, ("model",), **account.context(account.store))
    return weights.with_revision(config)
