"""What the stages do. Advice is a row for each job, with a chance for each tool."""

import numpy as np
import pandas as pd

from bandit_study.settings import Guidance, Trial
from guiderail.study import Fidelity, Job, Question, seed_folder

TOOLS = {"drive a nail": "hammer", "cut a plank": "saw", "dig a hole": "spade", "paint": "brush"}
RIGHT = np.eye(len(TOOLS))
BUYS = 0.2 + 0.6 * RIGHT  # the chance that a customer with that job buys that tool
TRUST = 5  # advice counts as this many customers


def scripted(job: Job[Guidance]) -> None:
    for seed in job.settings.seeds:
        _advise(job, seed, RIGHT)


def model(job: Job[Guidance]) -> None:
    tools = tuple(TOOLS.values())
    questions = [Question(f"Which tool do I need to {t}?", tools, "You need a") for t in TOOLS]
    advice = np.array([scores.probabilities for scores in job.model.choose(questions)])
    for seed in job.settings.seeds:
        _advise(job, seed, advice)


def scrambled(job: Job[Guidance]) -> None:
    for seed in job.settings.seeds:
        _advise(job, seed, np.loadtxt(job.inputs["model"] / seed_folder(seed) / "advice.txt"))


def _advise(job: Job[Guidance], seed: int, advice: np.ndarray) -> None:
    random, folder = np.random.default_rng([seed, 1]), job.out / seed_folder(seed)
    hit = random.random((len(advice), 1)) < job.settings.noise
    advice = np.where(hit, random.permuted(advice, axis=1), advice)
    share = float(np.mean(advice.argmax(axis=1) == RIGHT.argmax(axis=1)))
    Fidelity(share=share, in_sample=True).save(folder)
    np.savetxt(folder / "advice.txt", advice)


def sell(job: Job[Trial]) -> None:
    rows = []
    for seed in job.settings.seeds:
        random, bought, left = np.random.default_rng(seed), np.ones_like(BUYS), np.ones_like(BUYS)
        if "advice" in job.inputs:
            advice = np.loadtxt(job.inputs["advice"] / seed_folder(seed) / "advice.txt")
            bought, left = bought + TRUST * advice, left + TRUST * (1 - advice)
        for customer, task in enumerate(random.integers(len(TOOLS), size=job.settings.customers)):
            tool = random.beta(bought[task], left[task]).argmax()
            sale = int(random.random() < BUYS[task, tool])
            (bought if sale else left)[task, tool] += 1
            rows.append(("shop", "numpy", job.settings.arm, seed, customer, sale))
    columns = ["task", "backend", "arm", "seed", "episode", "sales"]
    pd.DataFrame(rows, columns=columns).to_csv(job.out / "episodes.csv", index=False)
