"""What a guide chose in each situation, for the report and for `guiderail advice`."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, Self

from guiderail.io.files import digest, json_text, read_json, write_atomic
from guiderail.llm.question import Question

FILE = "cases.json"


def question_key(text: str, lead: str, images: Sequence[bytes] = ()) -> str:
    """The same for a question and for its record in a transcript, whatever model was asked.

    Args:
        text: The question's.
        lead: The first words of its answer.
        images: Its pictures.
    """
    return digest([text, lead, *(sha256(image).hexdigest() for image in images)])[:15]


def key_of(question: Question) -> str:
    return question_key(question.text, question.lead, question.images)


class Case(NamedTuple):
    """One situation, with a guide's choice beside the right one.

    Attributes:
        situation: In words. Arms that give the same words are shown side by side.
        choice: The guide's.
        rule: The right choice, if it is known.
        probability: That the guide gave its choice, if it gave one.
        visits: How often the situation is met.
        task: Where a study has several.
        questions: The `question_key` of each that the choice came from.
        sensible: Whether the choice is right although it is not `rule`, which then names several.
    """

    situation: str
    choice: str
    rule: str = ""
    probability: float | None = None
    visits: int = 1
    task: str = ""
    questions: tuple[str, ...] = ()
    sensible: bool = False

    def answering(self, *questions: Question) -> Self:
        """A copy by which the report marks the answers to these questions right or wrong.

        Args:
            questions: Those that the choice came from.
        """
        return self._replace(questions=tuple(map(key_of, questions)))

    @classmethod
    def scored(cls, situation: str, names: Sequence[str], scores: Iterable[float]) -> Self:
        """The choice with the top score. A tie names them all, and so differs from any rule.

        Args:
            situation: In words.
            names: Of the choices.
            scores: A probability for each.
        """
        chances = [float(score) for score in scores]
        top = max(chances)
        best = (name for name, chance in zip(names, chances, strict=True) if chance == top)
        return cls(situation, " or ".join(best), probability=round(top, 6))

    @property
    def differs(self) -> bool:
        """Whether the right choice is known, and is another."""
        return self.rule not in ("", self.choice) and not self.sensible


def save_cases(folder: Path, cases: Iterable[Case]) -> None:
    """Write them where the report and `guiderail advice` find them.

    Args:
        folder: The output of a guidance stage that names its `arm`.
        cases: The situations that the guide was tried in.
    """
    write_atomic(folder / FILE, json_text({"format": 1, "cases": [c._asdict() for c in cases]}))


def read_cases(folder: Path) -> list[Case]:
    """Those of its seeds too."""
    paths = [*folder.glob(FILE), *sorted(folder.glob(f"seed_*/{FILE}"))]
    rows = (row for path in paths for row in read_json(path)["cases"])
    return [Case(**row | {"questions": tuple(row.get("questions", ()))}) for row in rows]
