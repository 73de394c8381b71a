"""A digest of the weights in a model's folder. Each file is read again only when it changes."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from guiderail.io.files import digest, file_digest, json_text, read_json, write_if_changed
from guiderail.llm.embedded.weights import FILES
from guiderail.llm.store.writing import if_writable
from guiderail.llm.transcript import read_transcript, transcripts_under

FORMAT = 1
LARGE = 100_000_000  # bytes that take long enough to read for a word in the log

log = logging.getLogger(__name__)


def weights_digest(id: str, store: Path, results: Path | None, experiment: str = "") -> str:
    """What `ModelConfig.weights_digest` should be for the folder `id`.

    Answers of guiderail 0.1 name no weights. They belong to those that were in the folder when it
    was first seen beside them, and these weights have an empty digest. Without the folder, as in a
    clone, the weights are those that the experiment's answers name.
    """
    path = store / "weights" / f"{digest(id)[:32]}.json"
    known: dict[str, Any] = {}
    with suppress(FileNotFoundError, ValueError, TypeError):
        known = dict(read_json(path))
    files = _files(Path(id).expanduser(), known.get("files", {}))
    if "config.json" not in files:
        folders = (results / experiment, results) if results else ()
        named = (name for folder in folders for name in _named_under(folder, id))
        return next(named, str(known.get("latest", "")))
    now = digest({name: file["digest"] for name, file in files.items()})[:16]
    if "unnamed" not in known:
        known["unnamed"] = now if results and "" in _named_under(results, id) else None
        if known["unnamed"]:
            log.warning(
                "the stored answers of %s do not say which weights gave them, and are taken to "
                "be from those that it holds now; if they are not, give it a new `revision`",
                id,
            )
    latest = "" if now == known["unnamed"] else now
    record = {"format": FORMAT, "files": files, "unnamed": known["unnamed"], "latest": latest}
    with if_writable():
        write_if_changed(path, json_text(record))
    return latest


def _files(folder: Path, before: dict[str, Any]) -> dict[str, Any]:
    files = {}
    for path in sorted({p for pattern in FILES for p in folder.glob(pattern) if p.is_file()}):
        stat = path.stat()
        stamp = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]  # `cp -p` keeps the first two
        files[path.name] = before.get(path.name, {})
        if files[path.name].get("stamp") != stamp:
            if stat.st_size > LARGE:
                log.info("reading %s, which is new or has changed", path)
            files[path.name] = {"stamp": stamp, "digest": file_digest(path)}
    return files


def _named_under(folder: Path, id: str) -> Iterator[str]:
    """The weights that this model's transcripts name, the newest first."""
    for path in sorted(transcripts_under(folder), key=lambda path: -path.stat().st_mtime):
        first = next(read_transcript(path), None)
        if first and first.request.model["id"] == id:
            yield first.request.model.get("weights", "")
