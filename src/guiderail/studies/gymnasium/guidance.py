"""Each arm's scores for the named actions. Also the guidance stage."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from guiderail.guidance import ModelGuide, alike, top_choice_share, with_actions_permuted
from guiderail.io import json_text, read_json, write_atomic, write_table
from guiderail.studies.gymnasium.datasets import Situation, Situations, read_sample
from guiderail.studies.gymnasium.settings import Advice, Guidance
from guiderail.study import Fidelity, GuiderailError, Job, Model, folders_by_seed

ANSWERS = "answers.json"

Answers = dict[str, Sequence[float]]  # the model's, by description


def read_answers(folder: Path) -> Answers:
    return dict(read_json(folder / ANSWERS)["answers"])


class Advisor:
    """The model or the rule, with the arm's noise."""

    def __init__(
        self,
        advice: Advice,
        actions: tuple[str, ...],
        files: Mapping[Path, Path],
        model: Model,
        answers: Answers,
    ) -> None:
        self._noise, self._count, self.guide = advice.noise, len(actions), None
        if advice.prompt:  # a scrambled arm's guidance stage asks nothing, and has no prompt file
            self.guide = ModelGuide(model, advice.instruction, actions, files.get(advice.prompt))
            self.guide.answers = answers

    def scores(self, description: str, ruled: int | None, seed: int) -> np.ndarray:
        if self.guide:
            # Alone, since a batch moves scores a little, and any arm may be the first to ask.
            (scores,) = self.guide.scores([description])
        else:
            chosen = [ruled in (None, action) for action in range(self._count)]
            scores = np.divide(chosen, sum(chosen))
        return with_actions_permuted(scores, description, self._noise, seed)


def run(job: Job[Guidance]) -> None:
    settings, situations = job.settings, read_sample(Situations, job.inputs["descriptions"])
    answers = read_answers(job.inputs["model"]) if "model" in job.inputs else {}
    advisor = Advisor(settings.advice, settings.actions, job.files, job.model, answers)
    if advisor.guide and not answers:
        if situations.expected(settings.steps) > settings.max_descriptions:
            raise GuiderailError(
                f"{situations.too_many(settings.steps)}, or raise `max_descriptions`"
            )
        advisor.guide.scores(sorted(situations.descriptions))
    write_atomic(job.out / ANSWERS, json_text({"format": 1, "answers": answers}))
    for seed, folder in folders_by_seed(job.out, settings.seeds).items():
        scores = np.array([advisor.scores(s.description, s.ruled, seed) for s in situations.seen])
        _fidelity(scores, situations.seen).save(folder)
        write_table(
            folder / "prior.csv", _by_description(scores, situations.seen, settings.actions)
        )


def _fidelity(scores: np.ndarray, seen: Sequence[Situation]) -> Fidelity:
    """Agreement with the rule, on the steps where it names a legal action."""
    every = range(scores.shape[1])
    legal = np.array([np.isin(every, situation.legal or every) for situation in seen])
    known = [at for at, s in enumerate(seen) if s.ruled is not None and legal[at, s.ruled]]
    right, steps = [seen[at].ruled or 0 for at in known], [seen[at].steps for at in known]
    share = top_choice_share(scores[known], right, legal[known], steps) if known else None
    # Whoever wrote the instruction also wrote the descriptions. Scrambling exchanges actions.
    return Fidelity(share=share, in_sample=True, alike=alike(scores.T))


def _by_description(
    scores: np.ndarray, seen: Sequence[Situation], actions: tuple[str, ...]
) -> pd.DataFrame:
    steps = np.array([situation.steps for situation in seen])
    texts = pd.Index([situation.description for situation in seen], name="description")
    table = pd.DataFrame(scores * steps[:, None], texts, [f"p({name})" for name in actions])
    table = table.assign(steps=steps).groupby("description").sum()
    means = table.div(table["steps"], axis=0).assign(steps=table["steps"])
    return means.sort_values("steps", ascending=False, kind="stable").reset_index()
