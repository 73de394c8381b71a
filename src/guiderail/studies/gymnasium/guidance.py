"""Each arm's scores for the named actions. Also the guidance stage."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from guiderail.guidance import (
    Guide,
    ModelGuide,
    alike,
    calibrated,
    constant_share,
    scrambled,
    top_choice_share,
    with_actions_permuted,
)
from guiderail.io import json_text, read_json, write_atomic, write_table
from guiderail.studies.gymnasium.datasets import Situation, Situations, read_sample
from guiderail.studies.gymnasium.settings import Advice, Guidance
from guiderail.study import Case, Fidelity, GuiderailError, Job, Model, folders_by_seed, save_cases

# The model's raw ones by description, their `calibration` and, for a scrambled arm, their `visits`.
ANSWERS = "answers.json"


def _model_guide(
    advice: Advice, actions: tuple[str, ...], job: Job[Any], model: Model
) -> ModelGuide:
    """A stage that asks nothing has no prompt file."""
    return ModelGuide(model, advice.instruction, actions, job.files.get(advice.prompt or Path()))


class Advisor:
    """The model, its scrambled twin or the rule, with the arm's noise."""

    def __init__(
        self,
        advice: Advice,
        actions: tuple[str, ...],
        job: Job[Any],
        model: Model,
        stored: Mapping[str, Any],
        seed: int,
    ) -> None:
        self._advice, self._actions, self._seed = advice, actions, seed
        self._asked = _model_guide(advice, actions, job, model) if advice.prompt else None
        self._guide: Guide | None = None
        self._waiting: dict[str, None] = {}
        self.scores = cache(self._scores)  # from a description and the rule's choice
        if self._asked:
            self._asked.answers = dict(stored["answers"])
            self._guide = calibrated(self._asked, stored["answers"], stored.get("calibration", 0))
            self.sample = self._guide.scores(stored["answers"])
            if advice.scrambled:
                self._guide = scrambled(self._guide, stored["visits"], seed)

    def puts_off(self, description: str) -> bool:
        """Whether it is new, and now waits to be asked about with the next that must be.

        Any job may be the first to ask, so answers that move with the batch are asked singly.
        """
        asked = self._asked if self._advice.asks else None
        if not asked or description.strip() in asked.answers or not asked.ignores_batch:
            return False
        self._waiting[description] = None
        return True

    def _scores(self, description: str, ruled: int | None) -> np.ndarray:
        if self._asked and description in self._waiting:
            self._asked.scores(self._waiting)
            self._waiting.clear()
        if self._guide:
            (own,) = self._guide.scores([description])
        else:
            chosen = [ruled in (None, action) for action in range(len(self._actions))]
            own = np.divide(chosen, sum(chosen))
        return with_actions_permuted(own, description, self._advice.noise, self._seed)


def read_answers(folder: Path) -> dict[str, Any]:
    return dict(read_json(folder / ANSWERS))


def run(job: Job[Guidance]) -> None:
    settings, situations = job.settings, read_sample(Situations, job.inputs["descriptions"])
    advice, actions, seen = settings.advice, settings.actions, situations.seen
    stored: dict[str, Any] = {"format": 1, "answers": {}}
    if "model" in job.inputs:
        stored = read_answers(job.inputs["model"])
        stored |= {"visits": situations.descriptions} if advice.scrambled else {}
    elif advice.prompt:
        if situations.expected(settings.steps) > settings.max_descriptions:
            raise GuiderailError(
                f"{situations.too_many(settings.steps)}, or raise `max_descriptions`"
            )
        guide = _model_guide(advice, actions, job, job.model)
        guide.scores(sorted(situations.descriptions))
        stored["answers"] = guide.answers
        stored |= {"calibration": settings.calibration} if settings.calibration else {}
    write_atomic(job.out / ANSWERS, json_text(stored))
    for seed, folder in folders_by_seed(job.out, settings.seeds).items():
        advisor = Advisor(advice, actions, job, job.model, stored, seed)
        scores = np.array([advisor.scores(one.description, one.ruled) for one in seen])
        _fidelity(scores, seen, advisor.sample if advice.prompt else scores).save(folder)
        write_table(folder / "prior.csv", _by_description(scores, seen, actions))
    if advice.prompt and "model" not in job.inputs:  # with noise, those of the last seed
        save_cases(job.out, _cases(scores, seen, settings))


def _cases(scores: np.ndarray, seen: Sequence[Situation], settings: Guidance) -> Iterator[Case]:
    """As fidelity counts them."""
    masks = Counter(description for description, _ in {(s.description, s.legal) for s in seen})
    for own, one in zip(scores, seen, strict=True):
        legal = list(one.legal or range(len(own)))
        names = [settings.actions[at] for at in legal]
        allowed = f" [allowed: {', '.join(names)}]" * (masks[one.description] > 1)
        rule = settings.actions[one.ruled] if one.ruled is not None and one.ruled in legal else ""
        case = Case.scored(one.description + allowed, names, own[legal])
        yield case._replace(rule=rule, visits=one.steps)


def _fidelity(scores: np.ndarray, seen: Sequence[Situation], answers: np.ndarray) -> Fidelity:
    """Agreement with the rule, on the steps where it names a legal action."""
    every = range(scores.shape[1])
    legal = np.array([np.isin(every, situation.legal or every) for situation in seen])
    known = [at for at, s in enumerate(seen) if s.ruled is not None and legal[at, s.ruled]]
    right, steps = [seen[at].ruled or 0 for at in known], [seen[at].steps for at in known]
    return Fidelity(
        share=top_choice_share(scores[known], right, legal[known], steps) if known else None,
        constant=constant_share(right, steps) if known else None,
        in_sample=True,  # whoever wrote the instruction also wrote the descriptions
        alike=alike(answers),
    )


def _by_description(
    scores: np.ndarray, seen: Sequence[Situation], actions: tuple[str, ...]
) -> pd.DataFrame:
    steps = np.array([situation.steps for situation in seen])
    texts = pd.Index([situation.description for situation in seen], name="description")
    table = pd.DataFrame(scores * steps[:, None], texts, [f"p({name})" for name in actions])
    table = table.assign(steps=steps).groupby("description").sum()
    means = table.div(table["steps"], axis=0).assign(steps=table["steps"])
    return means.sort_values("steps", ascending=False, kind="stable").reset_index()
