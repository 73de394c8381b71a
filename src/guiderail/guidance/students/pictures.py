"""Pictures in questions. A description names its picture by a marker, so it stays a text."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from guiderail.llm.cases import Case, key_of
from guiderail.llm.question import Model, Question, Scores

MARKER = re.compile(r"\[picture [0-9a-f]{12}\]")


def marker_of(picture: bytes) -> str:
    return f"[picture {hashlib.sha256(picture).hexdigest()[:12]}]"


class Showing:
    """A model that is shown the pictures whose markers are in a question."""

    def __init__(self, model: Model | None) -> None:
        self._model: Any = model
        self._pictures, self._keys = dict[str, bytes](), dict[str, str]()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def add(self, picture: bytes) -> None:
        if picture:
            self._pictures[marker_of(picture)] = picture

    def with_pictures(self, question: Question) -> Question:
        found = dict.fromkeys(MARKER.findall(question.text))
        text, markers = question.text, [marker for marker in found if marker in self._pictures]
        for number, marker in enumerate(markers, 1):
            name = f"picture {number}" if len(markers) > 1 else "the picture"
            text = text.replace(marker, f"See {name}.")
        shown = replace(question, text=text, images=tuple(map(self._pictures.__getitem__, markers)))
        self._keys[key_of(question)] = key_of(shown)
        return shown

    def choose(self, questions: Sequence[Question]) -> list[Scores]:
        return list(self._model.choose([*map(self.with_pictures, questions)]))

    def relinked(self, case: Case) -> Case:
        """With its questions as they were really asked."""
        return case._replace(questions=tuple(self._keys.get(key, key) for key in case.questions))
