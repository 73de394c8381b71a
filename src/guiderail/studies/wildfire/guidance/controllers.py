"""The controllers that ask a model. Each distinct question is asked once, when it first arises."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from guiderail.envs.wildfire.island import REGIONS
from guiderail.studies.wildfire.guidance.intervention import Guide, OnReports
from guiderail.studies.wildfire.guidance.orders.task_lines import fault_in, read_tasks
from guiderail.studies.wildfire.guidance.prompts import Prompts, key_of
from guiderail.studies.wildfire.guidance.reports import Advice, Controller, Report
from guiderail.studies.wildfire.settings import Control
from guiderail.study import Model


def make_guide(control: Control, files: Mapping[Path, Path], model: Model, *_: object) -> Guide:
    return OnReports(controller_for(control, model, Prompts.of(control, files)))


def controller_for(control: Control, model: Model, prompts: Prompts) -> Controller:
    kind = _Choosing if control.form == "choices" else _Writing
    return kind(model, prompts, free_form=control.controller == "language")


class _Choosing:
    """For a small model, which scores the nine regions for one plane at a time.

    `language` is asked about each pair of fires, and the scores are added up, so that the questions
    are few. `rule_llm` is told of all at once.
    """

    def __init__(self, model: Model, prompts: Prompts, *, free_form: bool) -> None:
        self._model, self._split = model, free_form
        self._ask = partial(prompts.choice, "strategy_choice" if free_form else "rule_choice")
        self._known: dict[tuple[tuple[int, ...], int], list[tuple[int, np.ndarray]]] = {}

    def __call__(self, reports: Sequence[Report]) -> list[Advice]:
        return [self._advise(report) for report in reports]

    def _advise(self, report: Report) -> Advice:
        together = min(2, len(report.fires)) if self._split else len(report.fires)
        told = combinations(report.fires, together)
        answers = [self._answers(fires, report.village) for fires in told]
        totals = {plane: sum(a[at][1] for a in answers) for plane, at in report.planes}
        tasks = {plane: int(np.argmax(total)) for plane, total in totals.items() if np.any(total)}
        keys = tuple(answer[at][0] for answer in answers for _, at in report.planes)
        return Advice(tasks, keys, len(totals) - len(tasks))

    def _answers(self, fires: tuple[int, ...], village: int) -> list[tuple[int, np.ndarray]]:
        """For a plane in each region: these differ only at their ends, so nine cost little more."""
        if (fires, village) not in self._known:
            questions = [self._ask(at, fires, village) for at in range(len(REGIONS))]
            self._known[fires, village] = [
                (key_of(question), np.array(scores.probabilities) * scores.usable)
                for question, scores in zip(questions, self._model.choose(questions), strict=True)
            ]
        return self._known[fires, village]


class _Writing:
    """For a large model. `language` writes a strategy, and a second call turns that into tasks."""

    def __init__(self, model: Model, prompts: Prompts, *, free_form: bool) -> None:
        self._model, self._prompts, self._free_form = model, prompts, free_form
        self._known: dict[Report, Advice] = {}

    def __call__(self, reports: Sequence[Report]) -> list[Advice]:
        new = [report for report in dict.fromkeys(reports) if report not in self._known]
        keys: dict[Report, tuple[int, ...]] = dict.fromkeys(new, ())
        if self._free_form:
            asked = [self._prompts.strategy(report) for report in new]
            keys = {report: (key_of(q),) for report, q in zip(new, asked, strict=True)}
            orders = zip(new, self._model.write(asked) if new else (), strict=True)
            questions = {r: self._prompts.mediator(order, r) for r, order in orders if order}
        else:
            questions = {report: self._prompts.rule(report) for report in new}
        self._known |= {report: Advice({}, keys[report], failures=1) for report in new}
        for planes in dict.fromkeys(map(_free, questions)):  # an answer is judged by who is free
            group = [report for report in questions if _free(report) == planes]
            answers = self._model.write([questions[r] for r in group], partial(fault_in, planes))
            for report, answer in zip(group, answers, strict=True):
                tasks, dropped = read_tasks(answer, planes) if answer else ({}, 1)
                self._known[report] = Advice(
                    tasks, (*keys[report], key_of(questions[report])), dropped
                )
        return [self._known[report] for report in reports]


def _free(report: Report) -> tuple[int, ...]:
    return tuple(plane for plane, _ in report.planes)
