"""Players that learn nothing, on the test's episodes: random, constant, and each guide alone."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from guiderail.envs import CheckedEnv, Reader, doubts
from guiderail.io import labelled, write_table
from guiderail.rl import play
from guiderail.studies.gymnasium.guidance import Advisor, read_answers
from guiderail.studies.gymnasium.settings import GuideTest, Test
from guiderail.studies.gymnasium.success import with_success
from guiderail.study import Fidelity, Job, Run, evaluate_each_seed, folder_for

TRIAL = 50  # episodes, shared among the actions, on which the best constant one is chosen

Choose = Callable[[Any, np.random.Generator], np.ndarray]


def _rows(job: Job[Any], env: CheckedEnv, seed: int, choose: Choose, **labels: str) -> pd.DataFrame:
    settings = job.settings
    test = partial(play, choose, env, seed=seed, episodes=settings.episodes)
    episodes = with_success(test, settings.success, job.inputs["environment"])
    own = {"arm": "", "player": "", "action": ""} | labels
    return labelled(episodes, task=settings.name, backend=env.backend, seed=seed, **own)


def _top_choice(env: CheckedEnv, scores: Callable[[Any], np.ndarray]) -> Choose:
    """Among the legal actions. Chance breaks a tie."""

    def choose(agent: Any, random: np.random.Generator) -> np.ndarray:
        legal = np.where(agent.legal, scores(agent), -1)
        best = np.flatnonzero(legal == legal.max())
        return env.named_choice(best[random.integers(len(best)) if len(best) > 1 else 0])

    return choose


def blind(job: Job[Test]) -> None:
    """It also notes what is wrong with the environment, for the diagnosis."""
    settings, names = job.settings, job.settings.task.actions

    def always(place: int) -> Choose:
        scores = np.arange(len(names)) == place
        return _top_choice(env, lambda _: scores)

    @cache
    def best() -> int:
        count = min(max(1, TRIAL // len(names)), settings.episodes)
        trial = partial(play, env=env, seed=0, episodes=count, phase="validation")
        return int(np.argmax([trial(always(at))["return"].mean() for at in range(len(names))]))

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        rows = partial(_rows, job, env, run.seed)
        random = rows(partial(env.random_choice, named=False), player="random")
        constant = rows(always(best()), player="constant", action=names[best()])
        return {"yardsticks": pd.concat([random, constant])}

    with CheckedEnv(settings.task) as env:
        evaluate_each_seed(job, test_seed, "yardsticks")
        found = pd.DataFrame({"text": [f"A fault in the environment: {d}" for d in doubts(env)]})
    own = {"task": settings.name, "backend": env.backend, "arm": "", "finding": "contract"}
    write_table(job.out / "diagnosis.csv", labelled(found, **own))


def guide(job: Job[GuideTest]) -> None:
    settings, folder = job.settings, job.inputs["guidance"]
    actions, stored = settings.task.actions, read_answers(folder)

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        advise = Advisor(settings.advice, actions, job, run.model, stored, run.seed).scores
        choose = _top_choice(env, lambda agent: advise(*reader.read(agent.observation, agent.info)))
        rows = _rows(job, env, run.seed, choose, player="guide", arm=settings.arm)
        fidelity = Fidelity.read(folder_for(folder, run.seed))
        return {
            "yardsticks": rows.assign(fidelity=fidelity.share, constant_fidelity=fidelity.constant)
        }

    with CheckedEnv(settings.task) as env:
        reader = Reader(settings.advice.words, actions)
        evaluate_each_seed(job, test_seed, "yardsticks")
