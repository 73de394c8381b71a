"""Plans from a model, in either form of question."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from guiderail.envs.manipulation.tasks import TaskName
from guiderail.studies.manipulation.guidance import marks
from guiderail.studies.manipulation.guidance.chain import Chain
from guiderail.studies.manipulation.guidance.choosing import steps_by_choice
from guiderail.studies.manipulation.guidance.plan_file import Planned
from guiderail.studies.manipulation.guidance.writing import steps_in_writing
from guiderail.studies.manipulation.settings import Asking
from guiderail.study import Case, Model, Question, Scores


class _UnansweredError(Exception):
    pass


class _Rounds:
    """Stops a chain at its first new question, so that those of all tasks are asked together."""

    def __init__(self) -> None:
        self.answers: dict[Question, Scores] = {}
        self.waiting: list[Question] = []

    def choose(self, questions: Sequence[Question]) -> list[Scores]:
        if new := [question for question in questions if question not in self.answers]:
            self.waiting += new
            raise _UnansweredError
        return [self.answers[question] for question in questions]


def _chains(
    tasks: Sequence[TaskName], model: Model, asking: Asking, copies: Mapping[Path, Path]
) -> dict[TaskName, tuple[Planned, Chain]]:
    prompts = {name: copies.get(path, path) for name, path in asking.prompts.items()}
    if asking.form == "text":
        chains = {task: Chain(task, model, prompts) for task in tasks}
        return {t: (c.planned(asking.planner, steps_in_writing), c) for t, c in chains.items()}
    rounds, plans = _Rounds(), dict[TaskName, tuple[Planned, Chain]]()
    while unplanned := [task for task in tasks if task not in plans]:
        for task in unplanned:
            with suppress(_UnansweredError):
                chain = Chain(task, cast(Model, rounds), prompts)
                plans[task] = chain.planned(asking.planner, steps_by_choice), chain
        if rounds.waiting:
            rounds.answers.update(zip(rounds.waiting, model.choose(rounds.waiting), strict=True))
            rounds.waiting = []
    return {task: plans[task] for task in tasks}


def plans_and_cases(
    tasks: Sequence[TaskName], model: Model, asking: Asking, copies: Mapping[Path, Path]
) -> tuple[dict[TaskName, Planned], list[Case]]:
    asked = _chains(tasks, model, asking, copies)
    cases = [case for planned, chain in asked.values() for case in marks.cases(chain, planned.plan)]
    return {task: planned for task, (planned, _) in asked.items()}, cases
