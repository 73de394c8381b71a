"""A model as the delegator and the operator, in either form of question."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from guiderail.envs.excavation.machine import WAIT
from guiderail.studies.excavation.guidance.guides import Moment, by_rule
from guiderail.studies.excavation.guidance.prompts import Prompts
from guiderail.studies.excavation.guidance.replies import (
    KEYWORDS,
    Command,
    fault_in_mode,
    read_mode,
)
from guiderail.studies.excavation.guidance.states import State, Table
from guiderail.studies.excavation.settings import Delegation, Mode
from guiderail.study import Model, Question

ONCE_MORE = "\n\nYour last two replies to this could not be used. Give only the JSON object."


def chosen(model: Model, prompts: Prompts, states: Sequence[State]) -> Table:
    """A small model's top choice in each state."""
    questions = list(map(prompts.about, states))
    return {
        str(state): question.choices[np.argmax(scores.probabilities)] if scores.usable else None
        for state, question, scores in zip(states, questions, model.choose(questions), strict=True)
    }


@dataclass
class Writing:
    """A large model is asked afresh at each moment, with the region's picture or text map."""

    model: Model
    prompts: Prompts
    settings: Delegation

    def delegate(self, moments: Sequence[Moment], may_intervene: bool) -> list[Mode]:
        offered = ", ".join(list(KEYWORDS)[: 2 + may_intervene])
        questions = [self.prompts.delegation(m, may_intervene, self.settings) for m in moments]
        texts = self.model.write(questions, lambda text: fault_in_mode(offered, text))
        modes: list[Mode] = []
        for moment, text in zip(moments, texts, strict=True):
            mode = read_mode(text or "")
            if mode is None or (mode == "intervention" and not may_intervene):
                moment.fall_back()
                mode = by_rule(moment)
            modes.append(mode)
        return modes

    def operate(self, moments: Sequence[Moment]) -> list[int]:
        """An unusable reply is asked for three more times, and then the machine waits."""
        questions = [self.prompts.command(moment) for moment in moments]
        commands = self.model.fill(questions, Command)
        again = [at for at, command in enumerate(commands) if command is None]
        retried = self.model.fill([_once_more(questions[at]) for at in again], Command)
        for at, command in zip(again, retried, strict=True):
            moments[at].tally.update(invalid_replies=1, fallbacks=int(command is None))
            commands[at] = command
        return [command.action if command else WAIT for command in commands]


def _once_more(question: Question) -> Question:
    return replace(question, text=question.text + ONCE_MORE)
