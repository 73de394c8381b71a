"""The study: its metrics, its stages and its comparisons."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from guiderail.guidance import action_question
from guiderail.studies.gymnasium import checks
from guiderail.studies.gymnasium.config import GymnasiumArm, GymnasiumConfig
from guiderail.studies.gymnasium.notes import notes
from guiderail.studies.gymnasium.settings import (
    Advice,
    Evaluation,
    Guidance,
    GuideTest,
    OwnTraining,
    Test,
    Training,
)
from guiderail.study import (
    Comparison,
    Metric,
    Question,
    Stage,
    Study,
    against_controls,
    curves_figure,
    results_figure,
    safe_name,
    train_and_evaluate,
)

HERE = "guiderail.studies.gymnasium"
_optional = partial(Metric, optional=True)
COMPARED = (
    Metric(name="return", meaning="the return of the trained policy, acting alone", primary=True),
    _optional(name="training_return", meaning="the mean height of the learning curve"),
    _optional(name="success", meaning="the share of test episodes that succeed"),
    _optional(
        name="steps_to_threshold",
        meaning="the number of steps until the learning curve reaches the threshold",
        lower_is_better=True,
    ),
)
METRICS = (
    *COMPARED,
    _optional(name="greedy_return", meaning="the return when it takes its likeliest action"),
    _optional(name="sampled_return", meaning="the return when it draws its actions"),
)


def _stage(task: GymnasiumConfig, name: str, run: str, *modules: str, **fields: Any) -> Stage:
    """One that runs the user's environment."""
    imports = tuple(sorted({*task.task.modules, *modules}))
    return Stage(
        name=_named(task, name), run=f"{HERE}.{run}", data=task.data, imports=imports, **fields
    )


def _named(task: GymnasiumConfig, name: str) -> str:
    return f"{safe_name(task.name)}.{name}" if task.is_one_of_several else name


def _datasets(task: GymnasiumConfig) -> tuple[Stage, Stage]:
    """The first does not depend on the source of the words, so an edit spares the unguided arm."""
    stage = partial(_stage, task, kind="dataset", settings=task.sampling)
    environment = stage("environment", "datasets:environment")
    words, needs = task.sampling.words.modules, {"environment": environment}
    return environment, stage("descriptions", "datasets:descriptions", *words, needs=needs)


def _asking(arm: GymnasiumArm, advice: Advice | None, asks: bool = True) -> dict[str, Any]:
    """The fields of a stage that may meet new descriptions."""
    if not (asks and advice and advice.asks):
        return {}
    return {"model": arm.answered_by, "files": (advice.prompt,)}


def _guidance(task: GymnasiumConfig, name: str) -> Stage:
    arm = task.arms_to_run[name]
    advice, asks = task.advice(arm), arm.guide == "model"
    settings = Guidance(
        seeds=task.guidance_seeds(arm),
        actions=tuple(task.actions),
        advice=advice,
        steps=task.steps * len(task.seeds) * asks,
        max_descriptions=task.max_descriptions * asks,
        calibration=task.calibration_of(arm) * asks,
    )

    def foreseen() -> list[Question]:
        if not (advice.prompt and (found := checks.tried(task).situations)):
            return []
        ask = partial(action_question, advice.prompt, advice.instruction, settings.actions)
        embedded = bool(arm.answered_by and arm.answered_by.embedded)
        return [ask(text, embedded=embedded) for text in sorted(found.descriptions)]

    return Stage(
        kind="guidance",
        name=_named(task, name),
        arm=name,
        run=f"{HERE}.guidance:run",
        settings=settings,
        needs={"descriptions": _datasets(task)[1]}
        | ({"model": _guidance(task, arm.of)} if arm.of else {}),
        questions=foreseen,
        **_asking(arm, advice, asks),
    )


def _test(task: GymnasiumConfig) -> Test:
    return Test(
        seeds=task.seeds,
        name=task.name,
        task=task.task,
        episodes=task.episodes,
        success=task.success,
    )


def _arm_stages(task: GymnasiumConfig, name: str) -> Iterator[Stage]:
    arm, dataset = task.arms_to_run[name], {"environment": _datasets(task)[0]}
    penalty, own = task.penalty(arm), task.with_learner(arm)
    advice = penalty.advice if penalty else None
    needs = dataset | ({"guidance": _guidance(task, name)} if penalty else {})
    guided: Callable[..., Stage] = partial(_stage, needs=needs, arm=name, **_asking(arm, advice))
    modules = advice.words.modules if advice else ()
    common: dict[str, Any] = {
        "seeds": task.seeds,
        "task": task.task,
        "steps": task.steps,
        "penalty": penalty,
    }
    if trainer := own.own_trainer:
        test = {"episodes": task.episodes, "success": task.success}
        lent = OwnTraining(**common | test, trainer=trainer, guidance_in=task.guidance_in)
        train = guided(
            task, name, "learning:own", *modules, *trainer.modules, kind="train", settings=lent
        )
    else:
        ours = Training(**common, network=own.network, ppo=own.ppo)
        train = guided(task, name, "learning:run", *modules, kind="train", settings=ours)
    tested = Evaluation(**dict(_test(task)), arm=name, greedy=task.greedy, threshold=task.threshold)
    evaluate = _stage(task, name, "evaluation:run", kind="evaluate", settings=tested, needs=dataset)
    yield from train_and_evaluate(task, train, evaluate)
    if advice and task.guides_alone:
        alone = GuideTest(**dict(_test(task)), arm=name, advice=advice)
        yield guided(
            task, f"{name}.alone", "yardsticks:guide", *modules, kind="evaluate", settings=alone
        )


def _task_stages(task: GymnasiumConfig) -> Iterator[Stage]:
    yield from (datasets := _datasets(task))
    for name, arm in task.arms_to_run.items():
        if task.rule or arm.guide != "scripted":
            yield from _arm_stages(task, name)
    needs = {"environment": datasets[0]}
    yield _stage(
        task, "random.alone", "yardsticks:blind", kind="evaluate", settings=_test(task), needs=needs
    )
    if "learning_curves" in task.figures:
        only = task.name if task.is_one_of_several else None
        yield curves_figure(task, "steps", {"return": "return in training"}, only)


def stages(config: GymnasiumConfig) -> list[Stage]:
    listed = [stage for task in config.tasks_to_run.values() for stage in _task_stages(task)]
    primary = next(metric for metric in STUDY.metrics_in(config) if metric.primary)
    return listed + [results_figure(config, primary)] * ("results" in config.figures)


def comparisons(config: GymnasiumConfig) -> list[Comparison]:
    """Where a baseline is tuned, a guide must beat every unguided arm."""
    usual = against_controls(config, STUDY.metrics_in(config)[: len(COMPARED)])
    arms = config.arms_to_run
    first, *others = [name for name, arm in arms.items() if arm.guide == "none"] or [""]
    guided = [one for one in usual if one.baseline == first and arms[one.arm].guide != "none"]
    return usual + [
        one.model_copy(update={"baseline": other}) for other in others for one in guided
    ]


STUDY: Study[GymnasiumConfig] = Study(
    title="Gymnasium",
    config=GymnasiumConfig,
    metrics=METRICS,
    primary=lambda config: config.primary,
    stages=stages,
    comparisons=comparisons,
    tables=("curves", "yardsticks"),
    notes=notes,
    check=checks.problems,
    warnings=checks.warnings,
    diagnose=f"{HERE}.diagnosis:diagnose",
)
