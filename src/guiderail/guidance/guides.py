"""Guides: each gives a probability for every action, in a situation described in words."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from guiderail.errors import GuiderailError
from guiderail.io.shipped import shipped
from guiderail.llm.prompt import read_prompt
from guiderail.llm.question import Model, Question

PROMPT = Path("prompts/gymnasium/action.txt")


class Guide(Protocol):
    """Whatever gives advice on named actions."""

    @property
    def actions(self) -> tuple[str, ...]:
        """Their names, in the order of the columns of `scores`."""

    def scores(self, descriptions: Iterable[str]) -> np.ndarray:
        """A row of probabilities for each description of a situation."""


def texts_in(name: str, given: Iterable[str]) -> list[str]:
    """One text where a list belongs would be taken letter by letter."""
    if isinstance(given, str):
        raise GuiderailError(f"`{name}` should be a list of texts; write [{given[:40]!r}]")
    texts = list(given)
    for text in texts:
        if not (isinstance(text, str) and text.strip()):
            raise GuiderailError(f"`{name}` should hold texts, but has {text!r:.60}")
    return [text.strip() for text in texts]


def is_embedded(model: Model | None) -> bool:
    return bool((identity := getattr(model, "identity", None)) and identity.embedded)


def action_question(
    prompt: Path,
    instruction: str,
    actions: tuple[str, ...],
    description: str,
    *,
    embedded: bool = False,
) -> Question:
    """The question that a `ModelGuide` asks. The template may use each argument by its name."""
    values = {"instruction": instruction, "actions": actions, "description": description}
    return read_prompt(prompt, actions, **values, embedded=embedded)


class ModelGuide:
    """A guide that asks a language model, once for each distinct description.

    Args:
        model: From `guiderail.get_model`, or the one that a stage is given.
        instruction: What the agent should do, in plain words.
        actions: Two or more distinct names.
        prompt: A Jinja template that uses `instruction`, `actions` and `description`. By default,
            the one that comes with guiderail.
    """

    def __init__(
        self,
        model: Model,
        instruction: str,
        actions: Iterable[str],
        prompt: str | Path | None = None,
    ) -> None:
        if isinstance(model, str):
            raise GuiderailError(f"`model` should be a model; write guiderail.get_model({model!r})")
        (self._instruction,) = texts_in("instruction", [instruction])
        self.actions = tuple(texts_in("actions", actions))
        if len(set(self.actions)) < max(2, len(self.actions)):
            raise GuiderailError(f"`actions` should be two or more distinct names: {self.actions}")
        self._model, self._prompt = model, Path(prompt or shipped(PROMPT))
        self.answers: dict[str, Sequence[float]] = {}  # so far, by description

    def scores(self, descriptions: Iterable[str]) -> np.ndarray:
        """A row of probabilities for each description. An unusable answer gives equal ones.

        Args:
            descriptions: Situations, in words. The new ones are asked about in one batch.
        """
        texts = texts_in("descriptions", descriptions)
        if new := [text for text in dict.fromkeys(texts) if text not in self.answers]:
            about = self._prompt, self._instruction, self.actions
            embedded = is_embedded(self._model)
            asked = [action_question(*about, text, embedded=embedded) for text in new]
            if len(set(asked)) < len(asked):
                raise GuiderailError(f"{self._prompt}: never uses {{{{ description }}}}")
            for text, scores in zip(new, self._model.choose(asked), strict=True):
                self.answers[text] = scores.probabilities
        return np.array([self.answers[text] for text in texts]).reshape(-1, len(self.actions))

    @property
    def ignores_batch(self) -> bool:
        """Whether an answer is the same, bit for bit, whatever it was asked together with."""
        return not (identity := getattr(self._model, "identity", None)) or identity.ignores_batch
