"""Answers that were stored before a correction to the way that their question is asked."""

from collections.abc import Sequence

from guiderail.llm.config import Asking, ModelConfig
from guiderail.llm.record import ASKING_VERSION, Request
from guiderail.llm.store.answers import Store
from guiderail.llm.store.lookup import Transcripts


def as_answered(
    requests: Sequence[Request],
    model: ModelConfig,
    asking: Asking,
    store: Store,
    transcripts: Transcripts | None,
) -> list[Request]:
    """Each request or, where only that has an answer, its earlier form.

    So nothing is paid for twice. An embedded model costs nothing, and is asked again if it may be.
    """
    earlier = {
        request.key: request.model_copy(update={"version": ASKING_VERSION})
        for request in requests
        if request.version != ASKING_VERSION and (asking.offline or not model.embedded)
    }
    if not earlier:
        return list(requests)
    both = [*(request for request in requests if request.key in earlier), *earlier.values()]
    held = {request.key for request in both if store.get(request)}
    if transcripts and (others := {request.key for request in both} - held):
        held |= {record.request.key for record in transcripts.find(others)}
    kept = {key: old for key, old in earlier.items() if key not in held and old.key in held}
    return [kept.get(request.key, request) for request in requests]
