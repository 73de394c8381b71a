"""A stage's record of its questions and their answers: JSON, a call a line."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from guiderail.io.files import write_atomic
from guiderail.llm import wording
from guiderail.llm.record import Record

TRANSCRIPT = "transcript.jsonl"
KEY = re.compile(rb'"key":\s*"([0-9a-f]{64})"')  # within a text, the quotes would be escaped

log = logging.getLogger(__name__)


def transcripts_under(folder: Path) -> list[Path]:
    return sorted(folder.rglob(TRANSCRIPT))


def read_transcript(path: Path) -> Iterator[Record]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if record := Record.from_line(line):
                yield record
            elif line.strip():
                log.warning("%s, line %d is damaged; the other answers stay usable", path, number)


def keyed_lines(path: Path) -> Iterator[tuple[str, int, bytes]]:
    """Each line, after its key and where it starts. Far quicker than reading its record."""
    start = 0
    with path.open("rb") as lines:
        for line in lines:
            if key := KEY.search(line):
                yield key[1].decode(), start, line
            start += len(line)


def distinct(records: Iterable[Record]) -> list[Record]:
    """Each call once, in an order that does not depend on when it was made."""
    by_key = {record.request.key: record for record in records}
    return sorted(
        by_key.values(), key=lambda r: (r.request.text, bool(r.request.earlier), r.request.key)
    )


def records_under(folders: Iterable[Path]) -> list[Record]:
    paths = (path for folder in folders for path in transcripts_under(folder))
    return distinct(record for path in paths for record in read_transcript(path))


def write_transcript(path: Path, records: Iterable[Record]) -> None:
    write_atomic(path, "".join(record.to_line() for record in distinct(records)))


@dataclass(frozen=True)
class Usage:
    questions: int
    calls: int  # a question that was asked again counts twice
    input_tokens: int
    output_tokens: int
    list_price_usd: float
    unusable_share: float  # of questions, after asking again
    repaired_share: float


def usage(records: list[Record]) -> Usage:
    again = [record for record in records if record.request.earlier]
    questions = len(records) - len(again)
    unusable = sum(bool(record.fault) for record in again)
    return Usage(
        questions=questions,
        calls=len(records),
        input_tokens=sum(record.reply.input_tokens for record in records),
        output_tokens=sum(record.reply.output_tokens for record in records),
        list_price_usd=sum((record.reply.usd for record in records), 0.0),
        unusable_share=unusable / max(questions, 1),
        repaired_share=(len(again) - unusable) / max(questions, 1),
    )


def answer_in_words(record: Record) -> str:
    request, reply = record.request, record.reply
    if not reply.probabilities:
        chosen = wording.stated_choice(reply.text, request) if request.choices else None
        return reply.text if chosen is None else request.choices[chosen]
    ranked = sorted(
        zip(record.request.choices, record.reply.probabilities, strict=True), key=lambda s: -s[1]
    )
    return ", ".join(f"{choice} ({chance:.1%})" for choice, chance in ranked)


def usage_in(transcript: Path) -> Usage:
    """The questions, calls, tokens and cost that a transcript records.

    Args:
        transcript: Its file.
    """
    return usage(distinct(read_transcript(transcript)))
