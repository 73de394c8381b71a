"""What `guiderail check` says of the study."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from guiderail.errors import GuiderailError
from guiderail.studies.gymnasium.arms import GymnasiumArm
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.guiding import advice_of
from guiderail.studies.gymnasium.settings import Sampling
from guiderail.study import Question

if TYPE_CHECKING:
    from guiderail.guidance import Mechanism, Situations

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


@contextmanager
def _mechanism(task: GymnasiumConfig, arm: GymnasiumArm) -> Iterator["Mechanism"]:
    """With no model to ask."""
    from guiderail.envs import CheckedEnv
    from guiderail.studies.gymnasium.advising import mechanism_of
    from guiderail.studies.gymnasium.datasets import TRIAL

    spec = task.task_of(arm)
    with CheckedEnv(spec) as env:
        yield mechanism_of(
            advice_of(task, arm),
            None,
            spec.actions,
            goals=tuple(spec.goals),
            expects_embedded=bool(arm.answered_by and arm.answered_by.embedded),
            get_env=lambda: env,
            get_situations=lambda: tried(task).situations,
            samples=task.samples if arm.kind.takes("features") else min(task.samples, TRIAL),
        )


def questions(task: GymnasiumConfig, arm: GymnasiumArm) -> list[Question]:
    """None, where `problems` has a fault to tell."""
    if arm.guide == "model" and not tried(task).fault:
        with suppress(GuiderailError), _mechanism(task, arm) as mechanism:
            return mechanism.questions()
    return []


def _faults(task: GymnasiumConfig) -> Iterator[str]:
    if fault := tried(task).fault:
        yield fault
        return
    for arm in task.arms_to_run.values():
        if arm.guide in ("scripted", "model") and arm.mechanism != "prior" and task.has(arm):
            try:
                with _mechanism(task, arm) as mechanism:
                    mechanism.problem.env.reset("sample", 0, 0)  # which tries any goals
                    _ = mechanism.questions() if arm.guide == "model" else mechanism.scripted()
            except GuiderailError as error:
                yield str(error)


def _of(task: GymnasiumConfig, *texts: str) -> list[str]:
    return [f"task {task.name}: " * task.is_one_of_several + text for text in texts if text]


def problems(config: GymnasiumConfig) -> list[str]:
    tasks = config.tasks_to_run.values()
    found = [text for task in tasks for text in _of(task, *dict.fromkeys(_faults(task)))]
    try:
        if trainer := config.own_trainer:
            trainer.load()
    except GuiderailError as error:
        found.append(str(error))
    return found


def warnings(config: GymnasiumConfig) -> list[str]:
    tasks = config.tasks_to_run.values()
    return [
        text
        for task in tasks
        for text in _of(task, *tried(task).doubts, _of_words(task), _of_goals(task))
    ]


def _of_goals(task: GymnasiumConfig) -> str:
    planned = any(arm.guide == "model" and arm.sees_goals for arm in task.arms_to_run.values())
    if planned and task.goals.keys() <= {*task.plan}:
        return "`plan` uses all of `goals`, so the list gives much away. Add some useless ones"
    return ""


def _of_words(task: GymnasiumConfig) -> str:
    arms = task.arms_to_run.values()
    asks = any(arm.guide == "model" and "describe" in arm.kind.needs for arm in arms)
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
