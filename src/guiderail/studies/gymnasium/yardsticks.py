"""Players that learn nothing, on the test's episodes: random, constant, and each guide alone."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from guiderail.envs import CheckedEnv, doubts
from guiderail.io import labelled, write_table
from guiderail.rl import CoachedEnv, play
from guiderail.studies.gymnasium.advising import Guides
from guiderail.studies.gymnasium.settings import GuideTest, Test
from guiderail.studies.gymnasium.success import with_solved, with_success
from guiderail.study import Fidelity, Job, Run, evaluate_each_seed, folder_for

TRIAL = 50  # episodes, shared among the actions, on which the best constant one is chosen

Choose = Callable[[Any, np.random.Generator], np.ndarray]


def _rows(job: Job[Any], env: CheckedEnv, seed: int, choose: Choose, **labels: str) -> pd.DataFrame:
    settings = job.settings
    test = partial(play, choose, env, seed=seed, episodes=settings.episodes)
    episodes = with_success(test, settings.success, job.inputs["environment"])
    own = {"arm": "", "player": "", "action": ""} | labels
    return labelled(episodes, task=settings.name, backend=env.backend, seed=seed, **own)


def _always(env: CheckedEnv, place: int) -> Choose:
    """Where that action is masked, it takes another at random."""

    def choose(agent: Any, random: np.random.Generator) -> np.ndarray:
        if agent.legal[place]:
            return env.named_choice(place)
        return env.random_choice(agent, random, named=True)

    return choose


def blind(job: Job[Test]) -> None:
    """It also notes what is wrong with the environment, for the diagnosis."""
    settings = job.settings

    @cache
    def best() -> int:
        count = min(max(1, TRIAL // len(env.names)), settings.episodes)
        trial = partial(play, env=env, seed=0, episodes=count, phase="validation")
        means = [trial(_always(env, at))["return"].mean() for at in range(len(env.names))]
        return int(np.argmax(means))

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        rows = partial(_rows, job, env, run.seed)
        random = rows(partial(env.random_choice, named=False), player="random")
        constant = rows(_always(env, best()), player="constant", action=env.names[best()])
        return {"yardsticks": pd.concat([random, constant])}

    with CheckedEnv(settings.task) as env:
        evaluate_each_seed(job, test_seed, "yardsticks")
        found = pd.DataFrame({"text": [f"A fault in the environment: {d}" for d in doubts(env)]})
    own = {"task": settings.name, "backend": env.backend, "arm": "", "finding": "contract"}
    write_table(job.out / "diagnosis.csv", labelled(found, **own))


def _alone(job: Job[GuideTest], guides: Guides, run: Run) -> pd.DataFrame:
    """Where a guide has nothing to do, a random action is taken."""
    env, coaching = guides.env, guides.alone(run)
    own: Any = CoachedEnv(env, coaching) if coaching else env
    idle = partial(env.random_choice, named=True)
    return _rows(job, own, run.seed, idle, player="guide", arm=job.settings.arm)


def guide(job: Job[GuideTest]) -> None:
    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        fidelity = Fidelity.read(folder_for(job.inputs["guidance"], run.seed))
        shares = {"fidelity": fidelity.share, "constant_fidelity": fidelity.constant}
        return {"yardsticks": _alone(job, guides, run).assign(**shares)}

    with CheckedEnv(job.settings.task) as env:
        guides = Guides(job, job.settings.advice, env)
        evaluate_each_seed(job, test_seed, "yardsticks")


def plan(job: Job[GuideTest]) -> None:
    """The same play, as an arm that learns nothing."""

    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        episodes = _alone(job, guides, run).drop(columns=["player", "action"])
        return {"episodes": with_solved(episodes)}

    with CheckedEnv(job.settings.task) as env:
        guides = Guides(job, job.settings.advice, env)
        evaluate_each_seed(job, test_seed, "episodes")
