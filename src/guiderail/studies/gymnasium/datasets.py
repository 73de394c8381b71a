"""Random play, which tries all that the user gave before anything trains. Also the datasets."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from guiderail.envs import CheckedEnv, Reader, doubts, random_steps
from guiderail.io import write_atomic
from guiderail.rl import Scales, Survey
from guiderail.studies.gymnasium.settings import Sampling
from guiderail.studies.gymnasium.success import Signs, UsualSuccess
from guiderail.study import GuiderailError, Job, Settings

FILE = "sample.json"
TRIAL = 1000  # steps on which the user's functions are first tried

S = TypeVar("S", bound=Settings)

log = logging.getLogger(__name__)


def read_sample(kind: type[S], folder: Path) -> S:
    return kind.model_validate_json((folder / FILE).read_bytes())


class Situation(Settings):
    description: str
    legal: tuple[int, ...] | None  # None, where all actions are
    ruled: int | None
    steps: int


class Situations(Settings):
    format: Literal[1] = 1
    seen: tuple[Situation, ...]

    @property
    def descriptions(self) -> Counter[str]:
        counts = Counter[str]()
        for situation in self.seen:
            counts[situation.description] += situation.steps
        return counts

    def expected(self, steps: int) -> int:
        """How many descriptions so many steps would meet, by Chao's estimate from the rare ones."""
        counts = self.descriptions
        times = Counter(counts.values())
        unseen = times[1] * (times[1] - 1) // (2 * (times[2] + 1))
        return max(len(counts), min(len(counts) + unseen, steps))

    def too_many(self, steps: int) -> str:
        counts = self.descriptions
        return (
            f"`describe` gives too many descriptions: {len(counts):,} in {counts.total():,} random "
            f"steps, so about {self.expected(steps):,} in training, and each is a question for the "
            "model. Use words or round numbers, and leave out what does not bear on the choice"
        )


def _episodes(env: CheckedEnv, steps: int, *, named: bool) -> Iterator[None]:
    """Stops after each reset and step of whole episodes, until they have so many steps."""
    ended = False
    for _ in random_steps(env, seed=0, named=named):
        yield
        if env.over:
            steps, ended = steps - env.steps, ended or not env.endless
            if steps <= 0:
                break
    if not ended:
        raise GuiderailError(
            f"`environment`: episodes of {env.spec.environment} never end: none did in "
            f"{env.steps:,} random steps. Set `max_episode_steps`"
        )


def situations(env: CheckedEnv, settings: Sampling, steps: int) -> Situations:
    if settings.words.situation and not env.jitted:
        raise GuiderailError("`situation` is only for an environment that is written in JAX")
    reader, seen = Reader(settings.words, settings.task.actions), Counter[tuple[object, ...]]()
    for _ in _episodes(env, steps, named=True):
        for agent in (agent for agent in env.agents if agent.active):
            text, ruled = reader.read(agent.observation, agent.info)
            legal = None if agent.legal.all() else tuple(np.flatnonzero(agent.legal).tolist())
            seen[text, legal, ruled] += 1
    rows = (dict(zip(Situation.model_fields, (*key, n), strict=True)) for key, n in seen.items())
    return Situations(seen=tuple(map(Situation.model_validate, rows)))


def survey(env: CheckedEnv, settings: Sampling, steps: int) -> tuple[Scales, UsualSuccess]:
    if settings.own_trainer and len(env.agents) > 1:
        raise GuiderailError(
            f"`trainer`: it takes an environment with one agent, and {env.spec.environment} has "
            f"{len(env.agents)}. Leave it out, and they share one policy of guiderail's"
        )
    if settings.reads_info and env.jitted:
        raise GuiderailError("`success`: an environment in JAX has no info; give a least return")
    inputs, signs = Survey(env), Signs()
    for _ in _episodes(env, steps, named=False):
        inputs.look()
        signs.look(env)
    return inputs.scales(), signs.usual(needed=settings.needs_success)


def environment(job: Job[Sampling]) -> None:
    """It tries the user's functions too, so that not even the unguided arm trains in vain."""
    settings = job.settings
    with CheckedEnv(settings.task) as env:
        scales, success = survey(env, settings, settings.samples)
        with job.unwatched():
            situations(env, settings, min(settings.samples, TRIAL))
        for doubt in doubts(env):
            log.warning("warning: %s: %s", settings.task.environment, doubt)
    write_atomic(job.out / FILE, scales.model_dump_json())
    success.save(job.out)


def descriptions(job: Job[Sampling]) -> None:
    with CheckedEnv(job.settings.task) as env:
        found = situations(env, job.settings, job.settings.samples)
    write_atomic(job.out / FILE, found.model_dump_json())
