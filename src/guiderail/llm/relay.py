"""For nodes with no network: jobs leave questions in the store, and another host answers them.

store/relay/<experiment>/<key>.question   a request, left by a job
                         <key>.refusal    why it could not be answered
                         heartbeat        rewritten by the host that answers
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from guiderail.errors import GuiderailError
from guiderail.io.files import digest, write_atomic
from guiderail.llm.hosted.calls import StoppedError
from guiderail.llm.record import Request
from guiderail.llm.store.answers import Store
from guiderail.llm.store.writing import require_writable

POLL_SECONDS = 0.5
PATIENCE_SECONDS = 120.0  # NFS can show a job a minute-old view of a folder

log = logging.getLogger(__name__)


def _folder(store: Store, experiment: str) -> Path:
    return store.folder / "relay" / experiment


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8")
    except FileNotFoundError:
        return ""


def leave_and_wait(store: Store, experiment: str, requests: Sequence[Request]) -> None:
    """Returns once the store has every answer."""
    folder = _folder(store, experiment)
    require_writable(folder)
    waiting = {request.key: request for request in requests}
    for key in waiting:
        (folder / f"{key}.refusal").unlink(missing_ok=True)
    beat, heard = "", time.monotonic()
    try:
        while waiting:
            present = {path.name for path in folder.glob("*.question")}
            for key, request in list(waiting.items()):
                if f"{key}.question" in present:
                    continue
                if store.get(request):
                    del waiting[key]
                elif refusal := _read(folder / f"{key}.refusal"):
                    raise GuiderailError(refusal)
                else:
                    write_atomic(folder / f"{key}.question", request.model_dump_json())
            # Two hosts' clocks may differ, so look for a change, and not at a time of day.
            if (latest := _read(folder / "heartbeat")) != beat:
                beat, heard = latest, time.monotonic()
            elif waiting and time.monotonic() - heard > PATIENCE_SECONDS:
                raise GuiderailError(
                    f"`relay` is true, but nothing has answered for {PATIENCE_SECONDS:.0f} s; run "
                    f"`guiderail answer {experiment}` on a host with the network and this folder"
                )
            time.sleep(POLL_SECONDS if waiting else 0)
    finally:
        for key in waiting:  # nobody should pay for answers that no job waits for
            (folder / f"{key}.question").unlink(missing_ok=True)


def awaited(store: Store, experiment: str, request: Request) -> bool:
    """A job that is stopped withdraws its questions."""
    return (_folder(store, experiment) / f"{request.key}.question").exists()


def serve(
    store: Store,
    experiment: str,
    answer: Callable[[list[Request]], object],
    stop: threading.Event,
) -> None:
    """Until `stop`, hand the questions of each model to `answer`, which stores the replies."""
    folder = _folder(store, experiment)
    require_writable(folder)

    def beat() -> None:
        while not stop.is_set():
            write_atomic(folder / "heartbeat", uuid4().hex)
            stop.wait(4 * POLL_SECONDS)

    threading.Thread(target=beat, daemon=True).start()
    while not stop.wait(POLL_SECONDS):
        by_model: dict[str, dict[Path, Request]] = defaultdict(dict)
        for path in sorted(folder.glob("*.question")):
            with suppress(FileNotFoundError):
                try:
                    request = Request.model_validate_json(path.read_bytes())
                    by_model[digest(request.model)][path] = request
                except ValueError:
                    log.warning("%s is damaged; its job will ask again", path)
                    path.unlink()
        for questions in by_model.values():
            try:
                answer(list(questions.values()))
            except StoppedError:
                return  # the questions stay, for whoever answers next
            except GuiderailError as error:
                log.error("%s", error)
                for path in questions:
                    write_atomic(path.with_suffix(".refusal"), str(error))
            for path in questions:
                path.unlink(missing_ok=True)
