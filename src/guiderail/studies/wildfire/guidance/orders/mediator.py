"""An order goes to the grammar first. A model is asked only about what the grammar cannot read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from guiderail.llm.config import Form
from guiderail.studies.wildfire.guidance.orders.grammar import Reading, read_order
from guiderail.studies.wildfire.guidance.orders.task_lines import fault_in, read_lines, read_tasks
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.studies.wildfire.guidance.reports import Scene
from guiderail.study import Model, Question

MAX_LETTERS = 500
MAX_WORDS = 4  # of one order, that a small model is asked about
SURE = 0.85  # below this, SmolLM2-360M takes lunch for the village
STOP_ALL = re.compile(r"\W*(?:stop|halt|abort)\W*", re.IGNORECASE)
UNSURE = "This may not be an order, so nothing has moved."
UNDO = "It names no plane. To take a task back, say for example 'plane 1 cancel'."
PLACES = frozenset(("n", "s", "e", "w", "c", "fire", "village"))
WORDS_SHOWN = 5


class Understood(NamedTuple):
    tasks: dict[int, int]
    by: Literal["grammar", "model", "refused"]
    dropped: int = 0  # lines, planes and places that could not be used
    questions: tuple[Question, ...] = ()
    released: tuple[int, ...] = ()  # planes that go back to their own policy
    proposal: "Understood | None" = None  # what it may mean, where that is too uncertain to do
    note: str = ""  # why all or part of it does nothing

    @property
    def acts(self) -> bool:
        return bool(self.tasks or self.released)

    def as_proposal(self, note: str) -> "Understood":
        if not self.acts:
            return self
        return Understood({}, self.by, self.dropped, self.questions, proposal=self, note=note)


@dataclass(frozen=True)
class Helper:
    model: Model
    form: Form
    prompts: Prompts


def mediate(text: str, scene: Scene, helper: Helper | None) -> Understood:
    if len(text) > MAX_LETTERS:
        return Understood({}, "refused", 1, note=f"An order has {MAX_LETTERS} letters at most.")
    tasks, dropped = read_lines(text, scene.planes)
    if tasks and not dropped and not re.search(r"\?(?!team)|-\d", text, re.IGNORECASE):
        return Understood(dict(sorted(tasks.items())), "grammar")
    reading = read_order("all stop" if STOP_ALL.fullmatch(text) else text, scene)
    if helper and helper.form == "text" and _is_for_a_large_model(reading):
        return _written(text, scene, helper, reading)
    if helper and helper.form == "choices" and reading.wants_place:
        return _with_learnt_words(text, scene, helper, reading.unknown[-MAX_WORDS:])
    return _understood(reading, scene)


def _is_for_a_large_model(reading: Reading) -> bool:
    """Its answer can only send planes, and it must not guess at one that is not there."""
    no_order = reading.moods and reading.moods <= {"remark", "question"}
    return bool(reading.unknown) and not (no_order or reading.released or reading.missing)


def _understood(reading: Reading, scene: Scene) -> Understood:
    dropped, note = len(reading.missing) + reading.nowhere, _note_on_reading(reading, scene)
    found = Understood(reading.tasks, "grammar", dropped, released=reading.released, note=note)
    return found if reading.sure else found.as_proposal(UNSURE)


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


def _written(text: str, scene: Scene, helper: Helper, reading: Reading) -> Understood:
    question = helper.prompts.mediator(text, scene)
    (answer,) = helper.model.write([question], partial(fault_in, scene.planes))
    tasks, dropped = read_tasks(answer, scene.planes) if answer else ({}, 1)
    note = _note_on_answer(usable=answer is not None, sent=bool(tasks), dropped=dropped)
    found = Understood(dict(sorted(tasks.items())), "model", dropped, (question,), note=note)
    doubtful = "order" not in reading.moods and "doubtful" in reading.moods
    asks = text.rstrip().endswith("?") and "order" not in reading.moods
    return found.as_proposal(UNSURE) if doubtful or asks or not reading.sure else found


def _note_on_reading(reading: Reading, scene: Scene) -> str:
    notes = []
    if reading.missing:
        planes = ", ".join(map(str, scene.planes)) or "none"
        notes.append(f"It names a plane that is not there. The planes in the air are: {planes}.")
    if reading.nowhere:
        notes.append("It names a place that is off the map, or a fire where none is burning.")
    return " ".join(notes) if notes or reading.tasks or reading.released else _why_not(reading)


def _why_not(reading: Reading) -> str:
    symbols, moods = reading.symbols, reading.moods
    if "question" in moods and "order" not in moods:
        return "This reads as a question, and the console only takes orders."
    if "remark" in moods and "order" not in moods:
        return "This reads as a remark, and not as an order."
    if "cancel" in symbols and not symbols & PLACES:
        return UNDO
    if symbols & {"dont", "stay", "cancel"}:
        return "It sends no plane anywhere. Planes keep the tasks that they have."
    if symbols & {"full", "empty"} and symbols & PLACES:
        return "No plane has such a tank at the moment."
    unknown = ", ".join(reading.unknown[:WORDS_SHOWN])
    lacking = "It does not say which planes go where"
    if not symbols & PLACES:
        lacking = "It names no region, fire or village"
    water = " A plane that is sent anywhere with an empty tank refills at the sea by itself."
    refill = "water" in reading.words or any(word.startswith("refil") for word in reading.words)
    return f"{lacking}.{f' Unknown words: {unknown}.' * bool(unknown)}{water * refill}"


def _note_on_answer(*, usable: bool, sent: bool, dropped: int) -> str:
    """Of a model that read the whole order."""
    if not usable:
        return "The model's answer could not be used, though it was asked twice."
    if dropped:
        return "Part of the model's answer could not be used."
    return "" if sent else "The model found no order in it."
