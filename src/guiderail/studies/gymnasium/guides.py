"""Each guide's scores for the named actions. Also the guidance stage."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from guiderail.files import json_text, read_json, write_atomic
from guiderail.studies.gymnasium.questions import question
from guiderail.studies.gymnasium.sample import Situations
from guiderail.studies.gymnasium.settings import Advice, Guidance
from guiderail.study import Fidelity, GuiderailError, Job, Model, folders_by_seed
from guiderail.tables import write_table

ANSWERS = "answers.json"
ALIKE = 0.05  # scores that all lie this close favour no action

Answers = dict[str, Sequence[float]]  # the model's, by description


class Case(NamedTuple):
    description: str
    ruled: int | None  # the rule's choice, for a scripted guide


def read_answers(folder: Path) -> Answers:
    return dict(read_json(folder / ANSWERS)["answers"])


@dataclass
class Guide:
    advice: Advice
    actions: tuple[str, ...]
    files: Mapping[Path, Path]
    model: Model
    answers: Answers
    seed: int = 0
    _scores: dict[Case, np.ndarray] = field(default_factory=dict)

    def ask(self, descriptions: Sequence[str]) -> None:
        assert self.advice.prompt
        prompt, instruction = self.files[self.advice.prompt], self.advice.instruction
        questions = [question(prompt, instruction, self.actions, text) for text in descriptions]
        for text, scores in zip(descriptions, self.model.choose(questions), strict=True):
            self.answers[text] = scores.probabilities

    def scores(self, case: Case) -> np.ndarray:
        if case not in self._scores:
            self._scores[case] = self._corrupted(self._given(case), case.description)
        return self._scores[case]

    def _given(self, case: Case) -> np.ndarray:
        if self.advice.prompt:
            if case.description not in self.answers:
                # Alone, since a batch moves scores a little, and any arm may be the first to ask.
                self.ask([case.description])
            return np.array(self.answers[case.description])
        chosen = [case.ruled in (None, action) for action in range(len(self.actions))]
        return np.divide(chosen, sum(chosen))

    def _corrupted(self, scores: np.ndarray, description: str) -> np.ndarray:
        """A description keeps its permutation for a whole run, as a wrong belief would."""
        random = np.random.default_rng([self.seed, *hashlib.sha256(description.encode()).digest()])
        return random.permutation(scores) if random.random() < self.advice.noise else scores


def run(job: Job[Guidance]) -> None:
    settings, situations = job.settings, Situations.read(job.inputs["descriptions"])
    answers = read_answers(job.inputs["model"]) if "model" in job.inputs else {}

    def guide(seed: int) -> Guide:
        return Guide(settings.advice, settings.actions, job.files, job.model, answers, seed)

    if settings.advice.prompt and not answers:
        if situations.expected(settings.steps) > settings.max_descriptions:
            raise GuiderailError(
                f"{situations.too_many(settings.steps)}, or raise `max_descriptions`"
            )
        guide(0).ask(sorted(situations.descriptions))
    write_atomic(job.out / ANSWERS, json_text({"format": 1, "answers": answers}))
    for seed, folder in folders_by_seed(job.out, settings.seeds).items():
        _judge(folder, guide(seed), situations)


def _judge(folder: Path, guide: Guide, situations: Situations) -> None:
    """Right means that the rule's action is the one top choice among the legal ones."""
    seen = situations.seen
    scores = np.array([guide.scores(Case(s.description, s.ruled)) for s in seen])
    right = judged = 0
    for situation, row in zip(seen, scores, strict=True):
        legal = list(situation.legal or range(len(row)))
        if situation.ruled in legal:
            right += situation.steps * int((row[legal] >= row[situation.ruled]).sum() == 1)
            judged += situation.steps
    alike = bool(np.ptp(scores, axis=1).max() <= ALIKE)
    # Whoever wrote the instruction also wrote these descriptions.
    Fidelity(share=right / judged if judged else None, in_sample=True, alike=alike).save(folder)
    steps = np.array([situation.steps for situation in seen])
    texts = pd.Index([situation.description for situation in seen], name="description")
    table = pd.DataFrame(scores * steps[:, None], texts, [f"p({name})" for name in guide.actions])
    table = table.assign(steps=steps).groupby("description").sum()
    means = table.div(table["steps"], axis=0).assign(steps=table["steps"])
    write_table(
        folder / "prior.csv",
        means.sort_values("steps", ascending=False, kind="stable").reset_index(),
    )
