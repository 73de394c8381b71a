"""An order goes to the grammar first. A model is asked only about what the grammar cannot read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from guiderail.studies.wildfire.guidance.orders.grammar import read_order
from guiderail.studies.wildfire.guidance.orders.scene import Scene
from guiderail.studies.wildfire.guidance.orders.task_lines import fault_in, read_tasks
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.study import Form, Model, Question

MAX_LETTERS = 500
MAX_WORDS = 4  # of one order, that a small model is asked about
SURE = 0.85  # below this, SmolLM2-360M takes lunch for the village


class Understood(NamedTuple):
    tasks: dict[int, int]
    by: Literal["grammar", "model", "refused"]
    dropped: int = 0  # lines, planes and places that could not be used
    questions: tuple[Question, ...] = ()


@dataclass(frozen=True)
class Helper:
    model: Model
    form: Form
    prompts: Prompts


def mediate(text: str, scene: Scene, helper: Helper | None) -> Understood:
    if len(text) > MAX_LETTERS:
        return Understood({}, "refused", dropped=1)
    tasks, dropped = read_tasks(text, scene.planes)
    if tasks and not dropped:
        return Understood(dict(sorted(tasks.items())), "grammar")
    reading = read_order(text, scene)
    if helper and helper.form == "text" and reading.unknown:
        return _written(text, scene, helper)
    if helper and reading.wants_place:
        return _with_learnt_words(text, scene, helper, reading.unknown[-MAX_WORDS:])
    return Understood(reading.tasks, "grammar", reading.dropped)


def _with_learnt_words(text: str, scene: Scene, helper: Helper, words: Sequence[str]) -> Understood:
    """A small model cannot be trusted with a sentence, but may know what a word means."""
    questions, learnt = tuple(map(helper.prompts.word, words)), {}
    for word, question in zip(words, questions, strict=True):
        (scores,) = helper.model.choose([question])
        chance, meaning = max(zip(scores.probabilities, question.choices, strict=True))
        if chance >= SURE and meaning != "other":
            learnt[word] = meaning
    reading = read_order(text, scene, learnt)
    return Understood(reading.tasks, "model", reading.dropped, questions)


def _written(text: str, scene: Scene, helper: Helper) -> Understood:
    question = helper.prompts.mediator(text, scene)
    (answer,) = helper.model.write([question], partial(fault_in, scene.planes))
    tasks, dropped = read_tasks(answer, scene.planes) if answer else ({}, 1)
    return Understood(dict(sorted(tasks.items())), "model", dropped, (question,))
