"""An order goes to the grammar first. A model is asked only about what the grammar cannot read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from guiderail.envs.wildfire.island import REGIONS
from guiderail.llm.config import Form
from guiderail.studies.wildfire.guidance.orders.grammar import Reading, read_order
from guiderail.studies.wildfire.guidance.orders.task_lines import fault_in, read_tasks
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.studies.wildfire.guidance.reports import Scene
from guiderail.study import Model, Question

MAX_LETTERS = 500
MAX_WORDS = 4  # of one order, that a small model is asked about
SURE = 0.85  # below this, SmolLM2-360M takes lunch for the village

_PLANES = r"(?:all|(?:planes? |agents? )?[0-9](?:(?:,| |, | and )[0-9])*)"
_PLACE = "|".join((*REGIONS, "center|fire|village|north|south|east|west|[ns][we]"))
COMMAND = re.compile(rf"{_PLANES},? (?:(?:go )?to (?:the )?(?:{_PLACE})|stop|cancel)[.!]?")


class Understood(NamedTuple):
    tasks: dict[int, int]
    by: Literal["grammar", "model", "refused"]
    dropped: int = 0  # lines, planes and places that could not be used
    questions: tuple[Question, ...] = ()
    released: tuple[int, ...] = ()  # planes that go back to their own policy
    exact: bool = False  # it is a command, which needs no confirming
    note: str = ""  # why all or part of it does nothing

    @property
    def acts(self) -> bool:
        return bool(self.tasks or self.released)


@dataclass(frozen=True)
class Helper:
    model: Model
    form: Form
    prompts: Prompts

    def is_needed(self, reading: Reading) -> bool:
        """Its answer can only send planes, and it must not guess at one that is not there."""
        can_help = self.form == "text" or reading.wants_place
        return can_help and bool(reading.unknown) and not (reading.released or reading.missing)


def mediate(text: str, scene: Scene, helper: Helper | None) -> Understood:
    """What the text would do as an order. Whether it is one is for its writer to say."""
    if len(text) > MAX_LETTERS:
        return Understood({}, "refused", 1, note=f"An order has {MAX_LETTERS} letters at most.")
    reading = read_order(text, scene)
    if helper and helper.is_needed(reading):
        if helper.form == "text":
            return _written(text, scene, helper)
        return _with_learnt_words(text, scene, helper, reading.unknown[-MAX_WORDS:])
    found = _understood(reading, scene)
    is_command = COMMAND.fullmatch(" ".join(text.lower().split()))
    return found._replace(exact=bool(is_command and not found.dropped))


def _understood(reading: Reading, scene: Scene) -> Understood:
    note = ""
    if reading.missing:
        planes = ", ".join(map(str, scene.planes)) or "none"
        note = f"It names a plane that is not there. The planes in the air are: {planes}."
    elif reading.nowhere:
        note = "It names a place that is off the map, or a fire where none is burning."
    elif not (reading.tasks or reading.released):
        unknown = f" Unknown words: {', '.join(reading.unknown)}." if reading.unknown else ""
        note = f"It sends no plane to a region, a fire or the village.{unknown}"
    dropped = len(reading.missing) + reading.nowhere
    return Understood(reading.tasks, "grammar", dropped, released=reading.released, note=note)


def _with_learnt_words(text: str, scene: Scene, helper: Helper, words: Sequence[str]) -> Understood:
    """A small model cannot be trusted with a sentence, but may know what a word means."""
    questions, learnt = tuple(map(helper.prompts.word, words)), {}
    for word, question in zip(words, questions, strict=True):
        (scores,) = helper.model.choose([question])
        chance, meaning = max(zip(scores.probabilities, question.choices, strict=True))
        if chance >= SURE and meaning != "other":
            learnt[word] = meaning
    understood = _understood(read_order(text, scene, learnt), scene)
    return understood._replace(by="model", questions=questions)


def _written(text: str, scene: Scene, helper: Helper) -> Understood:
    question = helper.prompts.mediator(text, scene)
    (answer,) = helper.model.write([question], partial(fault_in, scene.planes))
    tasks, dropped = read_tasks(answer, scene.planes) if answer else ({}, 1)
    note = "" if tasks else "The model found no order in it."
    if dropped:
        note = f"{'Part of the' if tasks else 'The'} model's answer could not be used."
    return Understood(dict(sorted(tasks.items())), "model", dropped, (question,), note=note)
