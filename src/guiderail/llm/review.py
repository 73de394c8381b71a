"""Stops a stage whose answers are mostly unusable, or come from two served models."""

import math
import threading
from collections.abc import Iterable
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.llm.config import Asking, ModelConfig
from guiderail.llm.record import Record, Reply
from guiderail.llm.transcript import keyed_lines

# A stage that is still asking is stopped only this many standard deviations past the limit: after
# 10 answers if none is usable, and seldom for a model that would end within the limit.
DEVIATIONS = 3
ASK_AGAIN = "run `guiderail ask-again {}`"  # which needs a project, so Python names another cure


class Review:
    """Of all the answers of one stage."""

    def __init__(self, model: ModelConfig, asking: Asking, experiment: str) -> None:
        self._model, self._asking, self._experiment = model, asking, experiment
        self._served_by: str | None = None
        self._between_threads = threading.Lock()
        self._questions: set[str] = set()
        self._asked_again: set[str] = set()
        self._unusable: dict[str, Record] = {}

    def require_same_model(self, reply: Reply) -> None:
        with self._between_threads:
            self._served_by = self._served_by or reply.answered_by
        if reply.answered_by != self._served_by and not self._asking.mixed_models:
            raise GuiderailError(
                f"'{self._model.name}' would mix the answers of two served models, "
                f"{self._served_by!r:.200} and {reply.answered_by!r:.200}. Give it a new "
                "`revision` to ask all questions of the one that is served now, or set "
                "`mixed_models: true` if they are the same model"
            )

    def count(self, records: Iterable[Record]) -> list[Record]:
        """Gives those that are unusable though asked twice, and were not counted before."""
        new = []
        for record in records:
            self.require_same_model(record.reply)
            key = record.request.key
            (self._asked_again if record.request.earlier else self._questions).add(key)
            if record.request.earlier and record.fault and key not in self._unusable:
                self._unusable[key] = record
                new.append(record)
        return new

    def uncounted(self, transcripts: Iterable[Path]) -> list[Record]:
        """Runs that finished earlier, or were resumed, have answers that this job never saw."""
        seen = self._questions | self._asked_again
        lines = (line for p in transcripts for key, _, line in keyed_lines(p) if key not in seen)
        return list(filter(None, map(Record.from_line, lines)))

    def require_usable(self, *, finished: bool) -> None:
        unusable, questions = len(self._unusable), len(self._questions)
        margin = 0 if finished else DEVIATIONS * math.sqrt(questions) / 2
        if unusable > self._asking.max_unusable * questions + margin:
            first = next(iter(self._unusable.values()))
            raise GuiderailError(
                f"{unusable:,} of {questions:,} answers of '{self._model.name}' are unusable, "
                f"though asked for twice. The first was {first.reply.text[:80]!r}, to "
                f"{first.request.excerpt}: {first.fault[:200]}. {self._cure(first)}. "
                "To go on with these answers, set `max_unusable: 1`"
            )

    def _cure(self, record: Record) -> str:
        if self._model.embedded:
            return "It would answer the same again, so change the prompt or `model`"
        again = ASK_AGAIN.format(self._experiment)
        cure = f"Mend the server and {again}, or change the prompt or `model`"
        if record.reply.finish == "truncated":
            return f"{cure}. If it reasons before it answers, raise its `thinking_tokens`"
        return cure
