"""Where answers come from: the store, or else the model itself. Each is stored as it arrives."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from guiderail.errors import GuiderailError
from guiderail.llm import keys, relay, weights
from guiderail.llm.config import FREE, Asking, ModelConfig
from guiderail.llm.ledger import Ledger
from guiderail.llm.record import Reply, Request
from guiderail.llm.store import Store
from guiderail.llm.transcript import transcripts_under

if TYPE_CHECKING:
    from guiderail.llm.embedded import Embedded
    from guiderail.llm.hosted import Hosted

PROGRESS_SECONDS = 10.0

log = logging.getLogger(__name__)


class Source:
    """Imports transformers or LiteLLM, which take seconds, only when an answer is missing."""

    def __init__(
        self,
        model: ModelConfig,
        asking: Asking,
        store: Store,
        ledger: Ledger,
        *,
        results: Path | None = None,  # whose transcripts refill the store
        threads: int = 1,
    ) -> None:
        self.model = model
        self._asking, self._store, self._ledger = asking, store, ledger
        self._results, self._threads = results, threads
        self._held = ExitStack()
        self._shown = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.__dict__.pop("_embedded", None)
        self._held.close()

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        wanted = {request.key: request for request in requests}
        replies: dict[str, Reply] = {}

        def missing() -> list[Request]:
            unseen = ((key, self._store.get(wanted[key])) for key in wanted if key not in replies)
            found = {key: reply for key, reply in unseen if reply}
            if any(reply.usd for reply in found.values()):
                self._ledger.add({key: reply.usd for key, reply in found.items()})
            replies.update(found)
            return [request for key, request in wanted.items() if key not in replies]

        if missing() and self._results:
            self._store.refill(transcripts_under(self._results))
            self._results = None
        if unanswered := missing():
            if self._asking.offline:
                raise GuiderailError(
                    f"`offline` is true, but '{self.model.name}' has no stored answer to "
                    f"{len(unanswered)} of {len(wanted)} questions; the first is "
                    f"{unanswered[0].excerpt} (key {unanswered[0].key[:12]})"
                )
            if len(wanted) > 1:  # a chain or a training run asks hundreds, one at a time
                log.info(
                    "asking %s %d of %d questions", self.model.name, len(unanswered), len(wanted)
                )
            if self.model.embedded:
                self._ask_embedded(list(wanted.values()), missing)
            elif self._asking.relay:
                relay.leave_and_wait(self._store, self._ledger.experiment, unanswered)
            else:
                self._ask_hosted(unanswered)
            missing()
        return [replies[request.key] for request in requests]

    def _ask_embedded(self, requests: list[Request], missing: Callable[[], list[Request]]) -> None:
        if "_embedded" not in self.__dict__:
            self._held.enter_context(weights.sole_user())
        todo = {request.key for request in missing()}  # the job before may have asked the same
        if todo:
            # It sees the answered questions too, to form the batches of an unbroken stage.
            for done, (request, reply) in enumerate(self._embedded.answer(requests, todo), 1):
                self._store.put(request, reply)
                self._show(done, len(todo))

    def _ask_hosted(self, requests: list[Request]) -> None:
        stopping = threading.Event()
        self._require_room()
        hosted = self._hosted

        def ask(request: Request) -> None:
            try:
                with self._store.claim(request):
                    if not stopping.is_set() and self._store.get(request) is None:
                        self._require_room()
                        reply = hosted.answer(request)
                        self._store.put(request, reply)
                        self._ledger.add({request.key: reply.usd})
            except BaseException:
                stopping.set()
                raise

        with ThreadPoolExecutor(self._asking.concurrency) as pool:
            try:
                for done, _ in enumerate(pool.map(ask, requests), 1):
                    self._show(done, len(requests))
            finally:
                stopping.set()  # calls in flight are paid for, so they finish and are stored

    def _require_room(self) -> None:
        if self.model.list_price != FREE:
            self._ledger.require_room(self._asking.budget_usd)

    def _show(self, done: int, total: int) -> None:
        if time.monotonic() - self._shown >= PROGRESS_SECONDS:
            log.info("%d of %d answers", done, total)
            self._shown = time.monotonic()

    @cached_property
    def _embedded(self) -> "Embedded":
        folder = weights.fetch(self.model)
        from guiderail.llm.embedded import Embedded

        return Embedded(folder, self.model, self._threads)

    @cached_property
    def _hosted(self) -> "Hosted":
        key = keys.api_key(self.model)
        from guiderail.llm.hosted import Hosted

        return Hosted(self.model, self._asking, key)
