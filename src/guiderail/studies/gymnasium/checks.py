"""What `guiderail check` says of the study."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from guiderail.errors import GuiderailError
from guiderail.studies.gymnasium.arm_settings import advice_of
from guiderail.studies.gymnasium.arms import GymnasiumArm
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.settings import Sampling
from guiderail.study import Question

if TYPE_CHECKING:
    from guiderail.envs.situations import Situations
    from guiderail.guidance import Mechanism

MANY = 500  # descriptions, which take a small model some minutes


class Trial(NamedTuple):
    """What random play meets, or the fault that stopped it."""

    situations: "Situations | None"
    doubts: list[str]
    fault: str = ""


def tried(task: GymnasiumConfig) -> Trial:
    """Where students answer for every guide, nothing needs a count of all the descriptions."""
    from guiderail.studies.gymnasium.jobs.datasets import TRIAL

    sampling, guided = task.sampling, (a for a in task.arms_to_run.values() if a.guide != "none")
    if not sampling.needs_success and all(arm.has_student(task) for arm in guided):
        sampling = sampling.model_copy(update={"samples": min(task.samples, TRIAL)})
    return _tried_once(sampling.model_dump_json())


@cache
def _tried_once(sampling: str) -> Trial:
    from guiderail.envs.adapters.contract import doubts
    from guiderail.studies.gymnasium.jobs import datasets

    settings = Sampling.model_validate_json(sampling)
    try:
        datasets.try_functions(settings)
        task = datasets.task_of(settings)
        brief = task if settings.needs_success else datasets.task_of(settings, datasets.TRIAL)
        datasets.require_what_is_needed(brief, settings)
        return Trial(task.situations, [f"{task.title}: {doubt}" for doubt in doubts(task.env)])
    except GuiderailError as error:
        return Trial(None, [], str(error))


def _mechanism(task: GymnasiumConfig, arm: GymnasiumArm) -> "Mechanism":
    """With no model to ask."""
    from guiderail.studies.gymnasium.jobs.datasets import TRIAL

    advice, embedded = advice_of(task, arm), bool(arm.answered_by and arm.answered_by.embedded)
    samples = task.samples if arm.kind.takes("features") else min(task.samples, TRIAL)
    own = advice.task(task.task_of(arm), samples).knowing(situations=tried(task).situations)
    return advice.arm(prompt=advice.prompt).mechanism_on(own, expects_embedded=embedded)


def questions(task: GymnasiumConfig, arm: GymnasiumArm) -> list[Question]:
    """None, where `problems` has a fault to tell."""
    if arm.guide == "model" and not tried(task).fault:
        with suppress(GuiderailError):
            return _mechanism(task, arm).questions()
    return []


def _faults(task: GymnasiumConfig) -> Iterator[str]:
    if fault := tried(task).fault:
        yield fault
        return
    for arm in task.arms_to_run.values():
        is_tried = arm.mechanism != "prior" and not arm.has_student(task)
        if arm.guide in ("scripted", "model") and is_tried and task.has(arm):
            try:
                mechanism = _mechanism(task, arm)
                with mechanism.task.env.batch(1, "sample", 0) as envs:
                    envs.restart(*envs.blank(), 1)  # which tries any goals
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
    asks = any(arm.asks_of_each_description(task) for arm in arms)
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
