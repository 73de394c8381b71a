"""A model as the delegator and the operator, in either form of question."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

import numpy as np

from guiderail.envs.excavation.machine import WAIT
from guiderail.studies.excavation.evaluation.stuck import REASONS, Reason
from guiderail.studies.excavation.guidance import words
from guiderail.studies.excavation.guidance.guides import Guide, Moment, by_rule
from guiderail.studies.excavation.guidance.prompts import DEEDS, WHO, Prompts
from guiderail.studies.excavation.guidance.replies import (
    KEYWORDS,
    Command,
    fault_in_mode,
    read_mode,
)
from guiderail.studies.excavation.guidance.words import WHEREABOUTS, Whereabouts
from guiderail.studies.excavation.settings import Asking, Delegation, Mode
from guiderail.study import Case, Model, Question, Scores

ONCE_MORE = "\n\nYour last two replies to this could not be used. Give only the JSON object."
RIGHT_DEEDS: dict[Whereabouts, tuple[str, ...]] = {
    "under": ("bucket",),
    "left": ("swing left",),
    "right": ("swing right",),
    "ahead": ("forward",),
    "behind": ("back",),
    "aside": ("turn left", "turn right"),
}


def _fall_back(moment: Moment) -> None:
    moment.tally.update(("invalid_replies", "fallbacks"))


@dataclass
class Choosing:
    """A small model scores the choices for each of a few states, all asked about at once."""

    model: Model
    prompts: Prompts
    _who: dict[bool, dict[tuple[bool, Reason | None], Scores]] = field(default_factory=dict)
    _deeds: dict[tuple[bool, words.Whereabouts], Scores] = field(default_factory=dict)

    def delegations(self, may_intervene: bool) -> dict[tuple[bool, Reason | None], Scores]:
        if may_intervene not in self._who:
            states = list(product((False, True), (None, *REASONS) if may_intervene else (None,)))
            scores = self.model.choose([self.prompts.who(*s, may_intervene) for s in states])
            self._who[may_intervene] = dict(zip(states, scores, strict=True))
        return self._who[may_intervene]

    def deeds(self) -> dict[tuple[bool, words.Whereabouts], Scores]:
        if not self._deeds:
            places = list(words.WHEREABOUTS)
            states = [*product([False], places), *product([True], places[: words.IN_REACH])]
            scores = self.model.choose([self.prompts.deed(*state) for state in states])
            self._deeds = dict(zip(states, scores, strict=True))
        return self._deeds

    def delegate(self, moments: Sequence[Moment], may_intervene: bool) -> list[Mode]:
        modes = []
        for moment in moments:
            nearly_done = bool(moment.glance.work_left <= words.FEW_CELLS)
            scores = self.delegations(may_intervene)[nearly_done, moment.stuck]
            if not scores.usable:
                _fall_back(moment)
            modes.append(
                list(WHO)[np.argmax(scores.probabilities)] if scores.usable else by_rule(moment)
            )
        return modes

    def operate(self, moments: Sequence[Moment]) -> list[int]:
        """Its likeliest action among those that would work."""
        actions = []
        for moment in moments:
            glance = moment.glance
            scores = self.deeds()[bool(glance.pose[-1]), words.whereabouts(glance)]
            if not scores.usable:
                _fall_back(moment)
            best = int(np.where(glance.allowed, scores.probabilities, -1).argmax())
            actions.append(best if scores.usable else WAIT)
        return actions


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
                _fall_back(moment)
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


def make_guide(
    model: Model, asking: Asking, settings: Delegation, copies: Mapping[Path, Path] | None = None
) -> Guide:
    prompts = Prompts.of(asking, copies)
    choices = asking.form == "choices"
    return Choosing(model, prompts) if choices else Writing(model, prompts, settings)


def scored_cases(guide: Choosing, offers: Sequence[bool]) -> Iterator[Case]:
    """Its answers for every state. Who should take the last few cells has no known answer."""
    for may_intervene in offers:
        for (nearly_done, stuck), scores in guide.delegations(may_intervene).items():
            question = guide.prompts.who(nearly_done, stuck, may_intervene)
            left = "few cells are left" if nearly_done else "much is left"
            told = f"Who drives, when {left}{' and it is stuck' if stuck else ''}?"
            right = WHO["intervention"] if stuck else "" if nearly_done else WHO["driver"]
            case = Case.scored(told, question.choices, scores.probabilities)
            yield case._replace(rule=right, task="delegator").answering(question)
    for (loaded, where), scores in guide.deeds().items():
        told = f"The spot to {'dump' if loaded else 'dig'} {WHEREABOUTS[where]}."
        case, rights = Case.scored(told, DEEDS, scores.probabilities), RIGHT_DEEDS[where]
        rule = case.choice if case.choice in rights else " or ".join(rights)
        yield case._replace(rule=rule, task="operator").answering(guide.prompts.deed(loaded, where))
