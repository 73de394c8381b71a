"""The study: its metrics, its stages and its comparisons."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from guiderail.guidance import Mechanism
from guiderail.io.settings import safe_name
from guiderail.studies.gymnasium import checks
from guiderail.studies.gymnasium.arm_settings import (
    advice_of,
    guiding_of,
    marking_of,
    own_changes,
    trial_of,
)
from guiderail.studies.gymnasium.arms import GymnasiumArm, title_of
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.notes import notes
from guiderail.studies.gymnasium.settings import (
    Advice,
    Evaluation,
    Film,
    Guidance,
    GuideTest,
    Leaderboard,
    OwnTraining,
    StudentTest,
    Test,
    Training,
)
from guiderail.studies.gymnasium.tuning import tuning_stages
from guiderail.study import (
    Comparison,
    Metric,
    Stage,
    Study,
    against_controls,
    curves_figure,
    results_figure,
    train_and_evaluate,
)
from guiderail.study.standard import shared_guidance

HERE = "guiderail.studies.gymnasium"
MAX_FILMED = 4  # arms
MAX_PANELS = 24  # tasks in one figure
CURVES = {"return": "return in training"}
_optional = partial(Metric, optional=True)
COMPARED = (
    Metric(name="return", meaning="the return of the trained policy, acting alone", primary=True),
    _optional(
        name="training_return",
        label="return in training",
        meaning="the mean height of the learning curve",
    ),
    _optional(name="success", meaning="the share of test episodes that succeed", share=True),
    _optional(
        name="solved",
        meaning="at least half of a run's test episodes succeed",
        label="share of runs that solve it",
        yes_or_no=True,
    ),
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
    _optional(name="helped_return", meaning="the return when the guide may take over"),
    _optional(
        name="taken_over",
        meaning="the share of training steps that the guide took",
        share=True,
        lower_is_better=True,
    ),
)


def _stage(task: GymnasiumConfig, name: str, run: str, **fields: Any) -> Stage:
    """One that runs the user's environment."""
    return Stage(
        name=_named(task, name),
        run=f"{HERE}.jobs.{run}",
        data=task.data,
        tasks=(task.name,),
        **fields,
    )


def _named(task: GymnasiumConfig, name: str) -> str:
    return f"{safe_name(task.name)}.{name}" if task.is_one_of_several else name


def _datasets(task: GymnasiumConfig) -> tuple[Stage, Stage]:
    """The unguided arm needs only the first, whose output does not depend on the words."""
    stage = partial(_stage, task, kind="dataset", settings=task.sampling)
    environment = stage("environment", "datasets:environment")
    needs = {"environment": environment}
    return environment, stage("descriptions", "datasets:descriptions", needs=needs)


def _environment(task: GymnasiumConfig, arm: GymnasiumArm) -> Stage:
    """Random play, with the observations that this arm has."""
    if not arm.sees_goals:
        return _datasets(task)[0]
    spec = task.task_of(arm)
    settings = task.sampling.model_copy(update={"task": spec})
    run = "datasets:environment"
    return _stage(task, "goals", run, kind="dataset", settings=settings)


def _training(task: GymnasiumConfig, arm: GymnasiumArm) -> Training | OwnTraining:
    own = task.with_learner(arm)
    common: dict[str, Any] = {"seeds": task.seeds, "task": task.task_of(arm), "steps": task.steps}
    common |= {"penalty": guiding_of(task, arm), "novelty": arm.novelty}
    common |= {"marked": marking_of(task, arm)}
    if trainer := own.own_trainer:
        common |= {"episodes": task.episodes, "success": task.success, "trainer": trainer}
        return OwnTraining(**common, guidance_in=task.guidance_in)
    return Training(**common, network=own.network, ppo=own.ppo, changes=own_changes(task, arm))


def _tuning(task: GymnasiumConfig) -> tuple[dict[str, Stage], list[Stage]]:
    if not task.tune:
        return {}, []
    unguided = _training(task, GymnasiumArm(guide="none"))
    return tuning_stages(task, partial(_stage, task), unguided, _datasets(task)[0])


def _tuned(task: GymnasiumConfig, arm: GymnasiumArm) -> dict[str, Stage]:
    """The stage that has the settings for this arm, if any are tuned."""
    winners = _tuning(task)[0]
    winner = (winners.get("novelty") if arm.novelty else None) or winners.get("learner")
    return {"tuned": winner} if winner else {}


def _asking(arm: GymnasiumArm, advice: Advice | None, asks: bool) -> dict[str, Any]:
    """The fields of a stage that may ask the model."""
    if not (asks and advice and advice.asks):
        return {}
    return {"model": arm.answered_by, "files": (advice.prompt,) if advice.prompt else ()}


def _guidance(task: GymnasiumConfig, name: str) -> Stage:
    arm = task.arms_to_run[name]
    advice, asks, trial = advice_of(task, arm), arm.guide == "model", trial_of(task, arm)
    plays = bool(trial) or arm.mechanism != "prior"  # that one needs only the descriptions
    settings = Guidance(
        seeds=task.guidance_seeds(arm),
        actions=tuple(task.actions),
        advice=advice,
        steps=task.steps * len(task.seeds) * arm.asks_of_each_description(task),
        max_descriptions=task.max_descriptions * asks,
        calibration=task.calibration_of(arm) * asks,
        task=task.task_of(arm) if plays else None,
        samples=task.samples * plays,
        trial=trial,
        marked=marking_of(task, arm) if arm.kind.acts else None,
    )
    is_described = arm.kind.takes("describe") and not arm.has_student(task)
    needs = {"descriptions": _datasets(task)[1]} if is_described else {}
    needs |= {"model": _guidance(task, arm.of)} if arm.of else {}
    needs |= {"environment": _environment(task, arm)} | _tuned(task, arm) if trial else {}
    return Stage(
        kind="guidance",
        name=_named(task, name),
        arm=name,
        run=f"{HERE}.jobs.guidance:run",
        settings=settings,
        needs=needs,
        data=task.data * plays,
        questions=partial(checks.questions, task, arm),
        tasks=(task.name,),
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
    arm = task.arms_to_run[name]
    guiding, spec = guiding_of(task, arm), task.task_of(arm)
    advice, dataset = guiding.advice if guiding else None, {"environment": _environment(task, arm)}
    test = dict(_test(task)) | {"task": spec, "arm": name}

    def guided(called: str, run: str, **fields: Any) -> Stage:
        needs = dataset | ({"guidance": _guidance(task, arm.plays_for or name)} if advice else {})
        fields |= _asking(arm, advice, arm.kind.asks_in_training and not arm.has_student(task))
        return _stage(task, called, run, needs=needs, arm=name, **fields)

    if arm.plays_for:
        shared = shared_guidance(name, _guidance(task, arm.plays_for))
        yield replace(shared, name=_named(task, name))
        played = GuideTest(**test, advice=advice_of(task, arm))
        yield guided(name, "evaluation:plan_alone", kind="evaluate", settings=played)
        return
    train = guided(name, "learning:run", kind="train", settings=_training(task, arm))
    train = replace(train, needs={**train.needs, **_tuned(task, arm)})
    helps = guiding if arm.kind.acts and not task.trainer else None
    marked = marking_of(task, arm) if helps else None
    tested = Evaluation(
        **test, greedy=task.greedy, threshold=task.threshold, guiding=helps, marked=marked
    )
    unguided: Callable[..., Stage] = partial(_stage, task, needs=dataset, arm=name)
    evaluate = guided if helps else unguided
    yield from train_and_evaluate(
        task,
        train,
        evaluate(name, "evaluation:policies", kind="evaluate", settings=tested),
    )
    if arm.has_student(task) and not (arm.twin or arm.corrupted):
        judged = StudentTest(name=task.name, task=spec, arm=name, guide=arm.guide)
        yield guided(f"{name}.student", "students:run", kind="evaluate", settings=judged)
    if advice and task.guides_alone and _can_play(arm):
        alone = GuideTest(**test, advice=advice_of(task, arm), marked=marking_of(task, arm))
        yield guided(f"{name}.alone", "evaluation:guide_alone", kind="evaluate", settings=alone)


def _can_play(arm: GymnasiumArm) -> bool:
    """A plan that can has an arm of its own."""
    return arm.kind.alone is not Mechanism.alone and not arm.sees_goals


def _task_stages(task: GymnasiumConfig) -> Iterator[Stage]:
    yield from (datasets := _datasets(task))
    yield from _tuning(task)[1]
    tests: dict[str, Stage] = {}  # of each arm that learns, that of its first seeds
    for name, arm in task.arms_to_run.items():
        for stage in _arm_stages(task, name) if task.has(arm) else ():
            yield stage
            if "train" in stage.needs:
                tests.setdefault(name, stage)
    needs = {"environment": datasets[0]}
    yield _stage(
        task,
        "random.alone",
        "evaluation:without_advice",
        kind="evaluate",
        settings=_test(task),
        needs=needs,
    )
    if "learning_curves" in task.figures:
        only = task.name if task.is_one_of_several else None
        yield curves_figure(task, "steps", CURVES, only, _by_mechanism(task))
    if "film" in task.figures:
        yield from _film(task, tests)


def _film(task: GymnasiumConfig, tests: dict[str, Stage]) -> Iterator[Stage]:
    """Unless config names its arms, they are plain unguided and the first model arms."""
    figure = task.figure_settings("film")
    arms = [arm for arm in figure.arms if arm.name in tests]
    if not task.figures["film"].arms:
        plain = [arm for arm in arms if task.arms_to_run[arm.name].is_plain]
        models = [arm for arm in arms if arm.guide == "model"]
        arms = [*plain[:1], *models][:MAX_FILMED] if models else []
    if arms:
        place = f" on {task.name}" if task.is_one_of_several else ""
        yield _stage(
            task,
            "film",
            "filming:run",
            kind="animation",
            settings=Film(**dict(figure) | {"arms": arms}, task=task.task, seed=task.seeds[0]),
            needs={arm.name: tests[arm.name] for arm in arms},
            caption=f"The first test episode of seed {task.seeds[0]}{place}, with no guide.",
        )


def _by_mechanism(task: GymnasiumConfig) -> dict[str, list[str]]:
    """Each one's arms with their controls, if there are several."""
    arms = {name: arm for name, arm in task.arms_to_run.items() if not arm.plays_for}
    guided = {title_of(a.mechanism): a for a in arms.values() if a.mechanism and a.guide != "none"}
    groups = {
        title: [
            name
            for name, arm in arms.items()
            if arm.sees_goals == one.sees_goals
            and (arm.guide == "none" or arm.mechanism == one.mechanism)
        ]
        for title, one in guided.items()
    }
    return groups if len(groups) > 1 else {}


def stages(config: GymnasiumConfig) -> list[Stage]:
    listed = [stage for task in config.tasks_to_run.values() for stage in _task_stages(task)]
    primary = next(metric for metric in STUDY.metrics_in(config) if metric.primary)
    if "learning_curves" in config.figures and 1 < len(config.tasks) <= MAX_PANELS:
        listed.append(_curves_of_all_tasks(config))
    if "results" in config.figures:
        listed.append(results_figure(config, primary))
    return [*listed, _leaderboard(config)] if config.leaderboard else listed


def _curves_of_all_tasks(config: GymnasiumConfig) -> Stage:
    one = curves_figure(config, "steps", CURVES)
    return replace(one, run="guiderail.report.curves:by_task")


def _leaderboard(config: GymnasiumConfig) -> Stage:
    arms = {name: arm for name, arm in config.arms_to_run.items() if not arm.plays_for}
    others = (name for name, arm in arms.items() if arm.guide in ("none", "scripted"))
    settings = Leaderboard(
        metric=config.primary,
        models={
            name: arm.answered_by.short_name
            for name, arm in arms.items()
            if arm.guide == "model" and arm.answered_by
        },
        without_model=tuple(sorted(others, key=lambda name: not arms[name].is_plain)),
        steps={name: task.steps for name, task in config.tasks_to_run.items()},
    )
    run = f"{HERE}.jobs.leaderboard:run"
    return Stage(kind="leaderboard", name="leaderboard", run=run, settings=settings)


def comparisons(config: GymnasiumConfig) -> list[Comparison]:
    """A guide must beat every unguided arm that sees what it sees, such as a tuned one."""
    metrics, arms = STUDY.metrics_in(config)[: len(COMPARED)], config.arms_to_run
    found = against_controls(config, metrics, like=lambda arm: arm.sees_goals)
    found = [
        one.model_copy(update={"primary": False}) if arms[one.arm].plays_for else one
        for one in found
    ]
    return found + [
        Comparison(arm=arm.plays_for, baseline=name, metric=metric.name, primary=False)
        for metric in metrics
        for name, arm in arms.items()
        if arm.plays_for
    ]


STUDY: Study[GymnasiumConfig] = Study(
    title="Gymnasium",
    about="An agent learns with advice, and without",
    config=GymnasiumConfig,
    metrics=METRICS,
    primary=lambda config: config.primary,
    stages=stages,
    comparisons=comparisons,
    tables=("curves", "yardsticks", "tuning"),
    thresholds=lambda config: {name: task.threshold for name, task in config.tasks_to_run.items()},
    notes=notes,
    budgets=lambda config: {
        name: f"{task.steps:,} steps" for name, task in config.tasks_to_run.items()
    },
    check=checks.problems,
    warnings=checks.warnings,
    diagnose=f"{HERE}.diagnosis:diagnose",
)
