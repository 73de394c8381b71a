"""What a study asks, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from pydantic import BaseModel

from guiderail.errors import GuiderailError

T = TypeVar("T", bound=BaseModel)
Fault = Callable[[str], str | None]


@dataclass(frozen=True)
class Question:
    text: str
    choices: tuple[str, ...] = ()
    lead: str = ""  # the first words of the answer, which a choice completes
    system: str = ""
    images: tuple[bytes, ...] = ()  # PNG files
    max_tokens: int = 256  # of a written answer

    def __post_init__(self) -> None:
        if self.choices and len(set(self.choices) - {""}) < max(2, len(self.choices)):
            raise GuiderailError(f"choices should be two or more distinct texts: {self.choices}")


@dataclass(frozen=True)
class Scores:
    probabilities: tuple[float, ...]  # one a choice, summing to 1
    usable: bool = True  # if not, the probabilities are all equal


class Model(Protocol):
    """An answer that cannot be used is asked for once more, with its fault, and then counted."""

    def choose(self, questions: Sequence[Question]) -> list[Scores]:
        """How likely the model finds each of a question's choices."""

    def fill(self, questions: Sequence[Question], schema: type[T]) -> list[T | None]:
        """Answers that fit `schema`, with None for an unusable one."""

    def write(
        self, questions: Sequence[Question], fault: Fault | Sequence[Fault] | None = None
    ) -> list[str | None]:
        """Free text, with None for an unusable answer.

        `fault` says what is wrong with a text: one function for all questions, or one for each.
        """
