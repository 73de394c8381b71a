"""Random play, which tries all that the user gave before anything trains. Also the datasets."""

import logging

from guiderail.envs import Task
from guiderail.envs.adapters.contract import doubts
from guiderail.errors import GuiderailError
from guiderail.experiment.learners import require_one_agent
from guiderail.io.files import write_atomic
from guiderail.studies.gymnasium.jobs.inputs import SAMPLE, SUCCESS
from guiderail.studies.gymnasium.settings import Sampling
from guiderail.study import Job

TRIAL = 1000  # steps on which the user's functions are first tried

log = logging.getLogger(__name__)


def task_of(settings: Sampling, most: float = float("inf")) -> Task:
    return Task.of(settings.task, settings.words, samples=min(settings.samples, most))


def try_functions(settings: Sampling) -> None:
    task = task_of(settings, TRIAL)
    if functions := [*task.reader.functions.values(), *task.reader.skills.values()]:
        task.sampled(lambda *seen: [function(*seen) for function in functions])
    _ = task.situations
    if task.picture:
        with task.drawable.env.batch(1, "sample", 0) as envs:
            _, step = envs.restart(*envs.blank(), 1)
            task.reader.picture(step.obs[0], step.info[0], envs.render)


def require_what_is_needed(task: Task, settings: Sampling) -> None:
    if settings.own_trainer:
        require_one_agent(task.env)
    if settings.reads_info and task.env.backend == "jax":
        raise GuiderailError("`success`: an environment in JAX has no info; give a least return")
    if task.usual_success.rule is None and settings.needs_success:
        raise GuiderailError(
            "`primary` needs successes, but the environment's info has no `is_success`, and it "
            "pays before an episode's end. Set `success` to the least return that counts, or to a "
            "key of the info"
        )


def environment(job: Job[Sampling]) -> None:
    """It tries the user's functions too, so that not even the unguided arm trains in vain."""
    task = task_of(job.settings)
    require_what_is_needed(task, job.settings)
    try_functions(job.settings)
    for doubt in doubts(task.env):
        log.warning("warning: %s: %s", task.title, doubt)
    write_atomic(job.out / SAMPLE, task.scales.model_dump_json())
    write_atomic(job.out / SUCCESS, task.usual_success.model_dump_json())


def descriptions(job: Job[Sampling]) -> None:
    write_atomic(job.out / SAMPLE, task_of(job.settings).situations.model_dump_json())
