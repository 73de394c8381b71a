"""The guidance stages. Advice is a row for each job, with a probability for each tool."""

import numpy as np

from bandit_study.settings import Guidance
from bandit_study.shop import RIGHT, TOOLS
from guiderail.guidance import alike, exchanged, top_choice_share, with_noise
from guiderail.io import read_arrays, write_arrays
from guiderail.study import Fidelity, Job, Question, folder_for, folders_by_seed


def scripted(job: Job[Guidance]) -> None:
    for seed in job.settings.seeds or (0,):
        _advise(job, seed, RIGHT)


def model(job: Job[Guidance]) -> None:
    tools = tuple(TOOLS.values())
    questions = [Question(f"Which tool do I need to {t}?", tools, "You need a") for t in TOOLS]
    advice = np.array([scores.probabilities for scores in job.model.choose(questions)])
    for seed in job.settings.seeds or (0,):
        _advise(job, seed, advice)


def scrambled(job: Job[Guidance]) -> None:
    for seed in job.settings.seeds:
        given = read_arrays(folder_for(job.inputs["model"], seed) / "advice.npz")
        _advise(job, seed, given["advice"])


def _advise(job: Job[Guidance], seed: int, advice: np.ndarray) -> None:
    random, folder = np.random.default_rng(seed), folders_by_seed(job.out, job.settings.seeds)[seed]
    rows = with_noise(advice, exchanged(list(advice), random), job.settings.noise, random)
    share = top_choice_share(rows, RIGHT.argmax(axis=1))
    Fidelity(share=share, in_sample=True, alike=alike(rows)).save(folder)
    write_arrays(folder / "advice.npz", advice=rows)
