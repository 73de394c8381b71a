"""What both planning chains share: their prompts, their record, and how they end in a plan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from guiderail.envs.manipulation.tasks import TASKS, Task
from guiderail.io.settings import fault_in_words
from guiderail.studies.manipulation.guidance.plan import Plan, Step
from guiderail.studies.manipulation.guidance.plan_file import Exchange, Planned
from guiderail.studies.manipulation.guidance.prompts import question
from guiderail.study import Model, Question, Scores

SUB_TASKS, PRIMITIVES, MODES, GOALS = "sub-tasks", "primitives", "modes", "goal poses"


class RefusedError(Exception):
    """The model's answers make no plan. Nothing takes its place."""


class Chosen(NamedTuple):
    """A small model's answer, with what each of its choices stands for."""

    kind: str
    question: Question
    scores: Scores
    meanings: Mapping[str, Any]


@dataclass
class Chain:
    """One task's conversation with a model."""

    name: str
    model: Model
    prompts: Mapping[str, Path]
    exchanges: list[Exchange] = field(default_factory=list)
    chosen: list[Chosen] = field(default_factory=list)
    written: list[list[Question]] = field(default_factory=lambda: [[]])  # then for each step

    @property
    def task(self) -> Task:
        return TASKS[self.name]

    def question(self, prompt: str, choices: Sequence[str] = (), **values: Any) -> Question:
        return question(self.prompts[prompt], self.name, choices, **values)

    def note(self, link: str, asked: str, answer: str) -> None:
        self.exchanges.append(Exchange(link=link, asked=asked, answer=answer))

    def planned(self, planner: str, steps: Callable[["Chain"], Sequence[Step]]) -> Planned:
        plan, fault = None, ""
        try:
            plan = Plan(task=self.name, planner=planner[:200], steps=steps(self))
        except RefusedError as error:
            fault = str(error)
        except ValidationError as errors:
            fault = fault_in_words(errors)
        return Planned(plan=plan, fault=fault, exchanges=self.exchanges)
