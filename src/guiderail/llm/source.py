"""Where answers come from: the store, or else the model itself. Each is stored as it arrives."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from guiderail.errors import GuiderailError
from guiderail.io.progress import report_progress
from guiderail.llm import relay
from guiderail.llm.config import FREE, Asking, ModelConfig
from guiderail.llm.embedded import weights
from guiderail.llm.embedded.folders import weights_digest
from guiderail.llm.hosted import keys, servers
from guiderail.llm.hosted.calls import Calls, StoppedError
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.review import Review
from guiderail.llm.store.answers import Store
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.store.lookup import Transcripts, as_answered
from guiderail.llm.store.writing import if_writable
from guiderail.llm.transcript import transcripts_under

if TYPE_CHECKING:
    from guiderail.llm.embedded.model import Embedded
    from guiderail.llm.hosted.model import Hosted

PROGRESS_SECONDS = 10.0

# Has an embedded model that outlives the stage, and stores its answers to some requests.
Holder = Callable[[list[Request]], None]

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
        takes_turns: bool = True,  # with other jobs, for as long as it holds an embedded model
        holder: Holder | None = None,
    ) -> None:
        self._takes_turns, self._holder = takes_turns, holder
        self._asking, self._store, self._ledger = asking, store, ledger
        self._results, self._threads = results, threads
        self.model = model
        if model.in_folder and model.weights_digest is None:
            self.model = model.model_copy(update={"weights_digest": self._weights_now()})
        self._transcripts = Transcripts(store.folder, results) if results else None
        self._review = Review(model, asking, ledger.experiment)
        self._calls: Calls[Request] = Calls([])
        self._stopped = False
        self._held = ExitStack()
        self._shown = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.__dict__.pop("_embedded", None)
        self._held.close()

    def stop(self) -> None:
        """Also for another thread than the one that asks. No request goes out after it."""
        self._stopped = True
        self._calls.stop()

    def as_answered(self, requests: Sequence[Request]) -> list[Request]:
        return as_answered(requests, self.model, self._asking, self._store, self._transcripts)

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        wanted = {request.key: request for request in requests}
        replies: dict[str, Reply] = {}

        def missing() -> list[Request]:
            unseen = ((key, self._store.get(wanted[key])) for key in wanted if key not in replies)
            replies.update(self._used({key: reply for key, reply in unseen if reply}))
            return [request for key, request in wanted.items() if key not in replies]

        if missing() and self._transcripts:
            found = list(self._transcripts.find(wanted.keys() - replies.keys()))
            with if_writable():
                for record in found:
                    self._store.put(record.request, record.reply)
            replies.update(self._used({record.request.key: record.reply for record in found}))
        if unanswered := [request for key, request in wanted.items() if key not in replies]:
            self._require_to_ask(unanswered, len(wanted))
            if self.model.embedded and self._holder:
                self._holder(list(wanted.values()))
            elif self.model.embedded:
                self._ask_embedded(list(wanted.values()), missing)
            elif self._asking.relay:
                self._announce(len(unanswered), len(wanted))
                relay.leave_and_wait(self._store, self._ledger.experiment, unanswered)
            else:
                self._announce(len(unanswered), len(wanted))
                self._ask_hosted(unanswered, lambda _: True)
            missing()
        return [replies[request.key] for request in requests]

    def answer_for_jobs(self, requests: list[Request], awaited: Callable[[Request], bool]) -> None:
        """Store the answers to relayed questions, for as long as a job waits for each."""
        self._require_to_ask(requests, len(requests))
        self._ask_hosted(requests, awaited)

    def review(self, records: Sequence[Record], *, finished: bool = False) -> None:
        """Told what a stage made of its answers. Stops the stage if too many are unusable."""
        unusable = self._review.count(records)
        with if_writable():
            for record in unusable:
                self._store.note_unusable(self._ledger.experiment, record)
        self._review.require_usable(finished=finished)

    def review_stage(self, out: Path) -> None:
        """Before a stage counts as done, with the transcripts of all its runs in `out`."""
        self.review(self._review.uncounted(transcripts_under(out)), finished=True)

    def published(self, folder: Path) -> None:
        """After a stage's transcripts are in their place among the results."""
        if self._transcripts:
            self._transcripts.take_in(folder)

    def _used(self, replies: dict[str, Reply]) -> dict[str, Reply]:
        if replies:
            servers.claim(self._store.folder, self.model)
        with if_writable():
            self._ledger.add({key: reply.usd for key, reply in replies.items()})
        for reply in replies.values():
            self._review.require_same_model(reply)
        return replies

    def _require_to_ask(self, unanswered: list[Request], wanted: int) -> None:
        servers.require_unclaimed(self._store.folder, self.model)
        if self._asking.offline:
            raise GuiderailError(
                f"`offline` is true, but '{self.model.name}' has no stored answer to "
                f"{len(unanswered)} of {wanted} questions; the first is "
                f"{unanswered[0].excerpt} (key {unanswered[0].key[:12]})"
            )
        self._store.require_room_for(unanswered)

    def _ask_embedded(self, requests: list[Request], missing: Callable[[], list[Request]]) -> None:
        if self._takes_turns and "_embedded" not in self.__dict__:
            self._held.enter_context(weights.sole_user())
        todo = {request.key for request in missing()}  # the job before may have asked the same
        done = 0
        self._announce(len(todo), len(requests))
        # It sees the answered questions too, to form the batches of an unbroken stage.
        for batch in self._embedded.batches(requests, todo) if todo else ():
            self._review.require_same_model(batch[0][1])
            self._store.put_all(batch)
            done += len(batch)
            self._show(done, len(todo))
            if self._stopped:
                raise StoppedError

    def _ask_hosted(self, requests: list[Request], awaited: Callable[[Request], bool]) -> None:
        self._require_room()
        hosted = self._hosted
        calls = self._calls = Calls(requests)
        if self._stopped:
            raise StoppedError

        def ask(request: Request) -> None:
            def pause(seconds: float) -> None:
                calls.pause(seconds)
                if not awaited(request):
                    raise _WithdrawnError

            with suppress(_WithdrawnError), self._store.claim(request, pause):
                if self._store.get(request) is None:
                    self._require_room()
                    self._keep(request, hosted.answer(request, pause))

        calls.run(ask, self._asking.concurrency, lambda done: self._show(done, len(requests)))

    def _keep(self, request: Request, reply: Reply) -> None:
        try:
            servers.claim(self._store.folder, self.model)
            self._review.require_same_model(reply)
        except GuiderailError:  # if stored, it would stop the stage even with the right server back
            self._ledger.add_unused(request.key, reply.usd)
            raise
        self._store.put(request, reply)
        self._ledger.add({request.key: reply.usd})

    def _require_room(self) -> None:
        if self.model.list_price != FREE:
            self._ledger.require_room(self._asking.budget_usd)

    def _announce(self, new: int, wanted: int) -> None:
        report_progress(f"answer 0 of {new:,}", 0)
        if wanted > 1:  # a chain or a training run asks hundreds, one at a time
            log.info("asking %s %d of %d questions", self.model.name, new, wanted)

    def _show(self, done: int, total: int) -> None:
        report_progress(f"answer {done:,} of {total:,}", done / total)
        if time.monotonic() - self._shown >= PROGRESS_SECONDS:
            log.info("%d of %d answers", done, total)
            self._shown = time.monotonic()

    def _weights_now(self) -> str:
        store, experiment = self._store.folder, self._ledger.experiment
        return weights_digest(self.model.id, store, self._results, experiment)

    @cached_property
    def _embedded(self) -> "Embedded":
        folder = weights.fetch(self.model)
        from guiderail.llm.embedded.model import Embedded

        embedded = Embedded(folder, self.model, self._threads)
        if self.model.in_folder and self._weights_now() != self.model.weights_digest:
            raise GuiderailError(
                f"since the run was planned, the weights in {self.model.id} changed; start it again"
            )
        return embedded

    @cached_property
    def _hosted(self) -> "Hosted":
        key = keys.api_key(self.model)
        from guiderail.llm.hosted.model import Hosted

        return Hosted(self.model, self._asking, key)


class _WithdrawnError(Exception):
    """No job waits for this answer any more."""
