"""What `guiderail check` says of the study."""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.settings import Sampling
from guiderail.study import GuiderailError

if TYPE_CHECKING:
    from guiderail.studies.gymnasium.datasets import Situations

MANY = 500  # descriptions, which take a small model some minutes


class Trial(NamedTuple):
    """What random play meets, or the fault that stopped it."""

    situations: "Situations | None"
    doubts: list[str]
    fault: str = ""


def tried(task: GymnasiumConfig) -> Trial:
    return _tried_once(task.sampling.model_dump_json())


@cache
def _tried_once(sampling: str) -> Trial:
    from guiderail.envs import CheckedEnv, doubts
    from guiderail.studies.gymnasium.datasets import TRIAL, situations, survey

    settings = Sampling.model_validate_json(sampling)
    try:
        with CheckedEnv(settings.task) as env:
            found = situations(env, settings, settings.samples)
            survey(
                env,
                settings,
                settings.samples if settings.needs_success else min(settings.samples, TRIAL),
            )
            return Trial(found, [f"{settings.task.environment}: {doubt}" for doubt in doubts(env)])
    except GuiderailError as error:
        return Trial(None, [], str(error))


def _of(task: GymnasiumConfig, *texts: str) -> list[str]:
    return [f"task {task.name}: " * task.is_one_of_several + text for text in texts if text]


def problems(config: GymnasiumConfig) -> list[str]:
    found = [text for task in config.tasks_to_run.values() for text in _of(task, tried(task).fault)]
    try:
        if trainer := config.own_trainer:
            trainer.load()
    except GuiderailError as error:
        found.append(str(error))
    return found


def warnings(config: GymnasiumConfig) -> list[str]:
    tasks = config.tasks_to_run.values()
    return [text for task in tasks for text in _of(task, *tried(task).doubts, _of_words(task))]


def _of_words(task: GymnasiumConfig) -> str:
    asks = any(arm.guide == "model" for arm in task.arms.values())
    if not (asks and (found := tried(task).situations)):
        return ""
    steps, limit = task.steps * len(task.seeds), task.max_descriptions
    if found.expected(steps) > limit:
        return f"{found.too_many(steps)}. A run will refuse over `max_descriptions`, {limit:,}"
    if found.expected(steps) > MANY:
        return found.too_many(steps)
    if len(found.descriptions) == 1:
        return "`describe` gave the same text at every step, so the model's advice cannot vary"
    return ""
