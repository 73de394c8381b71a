"""Random play, which tries all that the user gave before anything trains. Also the datasets."""

import logging
from itertools import islice, product
from pathlib import Path
from typing import TypeVar

from guiderail.envs import CheckedEnv, OwnLimit, Reader, doubts, random_steps
from guiderail.errors import GuiderailError
from guiderail.guidance import Situations, random_episodes
from guiderail.io.files import write_atomic
from guiderail.rl import Scales, Survey
from guiderail.studies.gymnasium.settings import Sampling
from guiderail.studies.gymnasium.success import Signs, UsualSuccess
from guiderail.study import Job, Settings

FILE = "sample.json"
TRIAL = 1000  # steps on which the user's functions are first tried

S = TypeVar("S", bound=Settings)

log = logging.getLogger(__name__)


def read_sample(kind: type[S], folder: Path) -> S:
    return kind.model_validate_json((folder / FILE).read_bytes())


def situations(env: CheckedEnv, settings: Sampling, steps: int) -> Situations:
    if settings.words.situation and env.backend != "jax":
        raise GuiderailError("`situation` is only for an environment that is written in JAX")
    reader = Reader(settings.words, settings.task.actions, bool(settings.task.prototypes))
    if functions := [*reader.functions.values(), *reader.skills.values()]:
        for _ in islice(random_steps(env), min(steps, TRIAL)):
            for agent, function in product(env.agents, functions):
                if agent.active:
                    function(agent.observation, agent.info)
    return Situations.met(env, reader, steps)


def survey(env: CheckedEnv, settings: Sampling, steps: int) -> tuple[Scales, UsualSuccess]:
    if settings.own_trainer and len(env.agents) > 1:
        raise GuiderailError(
            f"`trainer`: it takes an environment with one agent, and {env.spec.environment} has "
            f"{len(env.agents)}. Leave it out, and they share one policy of guiderail's"
        )
    if settings.reads_info and env.backend == "jax":
        raise GuiderailError("`success`: an environment in JAX has no info; give a least return")
    inputs, signs, limit = Survey(env), Signs(), OwnLimit(env)
    for _ in random_episodes(env, steps, named=False):
        inputs.look()
        signs.look(env)
        limit.look()
    limit.refuse()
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
