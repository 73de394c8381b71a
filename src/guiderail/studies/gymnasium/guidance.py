"""Each arm's scores for the named actions. Also the guidance stage."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from guiderail.guidance import (
    Guide,
    ModelGuide,
    alike,
    constant_share,
    scrambled,
    top_choice_share,
    with_actions_permuted,
)
from guiderail.io import json_text, read_json, write_atomic, write_table
from guiderail.studies.gymnasium.datasets import Situation, Situations, read_sample
from guiderail.studies.gymnasium.settings import Advice, Guidance
from guiderail.study import Fidelity, GuiderailError, Job, Model, folders_by_seed

ANSWERS = "answers.json"  # the model's by description and, for a scrambled arm, their `visits`

Advisor = Callable[[str, int | None], np.ndarray]  # from a description and the rule's choice


def _model_guide(
    advice: Advice, actions: tuple[str, ...], job: Job[Any], model: Model
) -> ModelGuide:
    """A stage that asks nothing has no prompt file."""
    return ModelGuide(model, advice.instruction, actions, job.files.get(advice.prompt or Path()))


def advisor(
    advice: Advice,
    actions: tuple[str, ...],
    job: Job[Any],
    model: Model,
    stored: Mapping[str, Any],
    seed: int,
) -> Advisor:
    """The model, its scrambled twin or the rule, with the arm's noise."""
    guide: Guide | None = None
    if advice.prompt:
        asked = _model_guide(advice, actions, job, model)
        asked.answers = dict(stored["answers"])
        guide = scrambled(asked, stored["visits"], seed) if advice.scrambled else asked

    @cache
    def scores(description: str, ruled: int | None) -> np.ndarray:
        if guide:
            # Alone, since a batch moves scores a little, and any arm may be the first to ask.
            (own,) = guide.scores([description])
        else:
            chosen = [ruled in (None, action) for action in range(len(actions))]
            own = np.divide(chosen, sum(chosen))
        return with_actions_permuted(own, description, advice.noise, seed)

    return scores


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
    write_atomic(job.out / ANSWERS, json_text(stored))
    for seed, folder in folders_by_seed(job.out, settings.seeds).items():
        advise = advisor(advice, actions, job, job.model, stored, seed)
        scores = np.array([advise(situation.description, situation.ruled) for situation in seen])
        _fidelity(scores, seen, list(stored["answers"].values())).save(folder)
        write_table(folder / "prior.csv", _by_description(scores, seen, actions))


def _fidelity(scores: np.ndarray, seen: Sequence[Situation], answers: list[Any]) -> Fidelity:
    """Agreement with the rule, on the steps where it names a legal action."""
    every = range(scores.shape[1])
    legal = np.array([np.isin(every, situation.legal or every) for situation in seen])
    known = [at for at, s in enumerate(seen) if s.ruled is not None and legal[at, s.ruled]]
    right, steps = [seen[at].ruled or 0 for at in known], [seen[at].steps for at in known]
    return Fidelity(
        share=top_choice_share(scores[known], right, legal[known], steps) if known else None,
        constant=constant_share(right, steps) if known else None,
        in_sample=True,  # whoever wrote the instruction also wrote the descriptions
        alike=alike(answers or scores),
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
