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
    """One question for a model.

    Attributes:
        text: What is asked.
        choices: The answers to score, if it is not to write its own.
        lead: The first words of the answer, which a choice completes.
        system: A system prompt.
        images: PNG files, for a model that sees.
        max_tokens: Of a written answer.
    """

    text: str
    choices: tuple[str, ...] = ()
    lead: str = ""
    system: str = ""
    images: tuple[bytes, ...] = ()
    max_tokens: int = 256

    def __post_init__(self) -> None:
        if self.choices and len(set(self.choices) - {""}) < max(2, len(self.choices)):
            raise GuiderailError(f"choices should be two or more distinct texts: {self.choices}")


@dataclass(frozen=True)
class Scores:
    """A model's answer to a question with choices.

    Attributes:
        probabilities: One for each choice. They sum to 1.
        usable: If not, the probabilities are all equal.
    """

    probabilities: tuple[float, ...]
    usable: bool = True


class Model(Protocol):
    """A language model. An unusable answer is asked for once more, and is then counted."""

    def choose(self, questions: Sequence[Question]) -> list[Scores]:
        """How likely the model finds each of a question's choices.

        Args:
            questions: Each with `choices`.
        """

    def fill(self, questions: Sequence[Question], schema: type[T]) -> list[T | None]:
        """Answers that fit `schema`, with None for an unusable one.

        Args:
            questions: What is asked.
            schema: A pydantic class. The model is shown its JSON schema.
        """

    def write(
        self, questions: Sequence[Question], fault: Fault | Sequence[Fault] | None = None
    ) -> list[str | None]:
        """Free text, with None for an unusable answer.

        Args:
            questions: What is asked.
            fault: Says what is wrong with a text: one function for all questions, or one for each.
        """
