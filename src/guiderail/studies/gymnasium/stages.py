"""The study: its metrics, its stages, and what `guiderail check` and the report say of it."""

from collections.abc import Iterator
from functools import cache, partial
from typing import TYPE_CHECKING

from guiderail.envs import EnvSpec, Words
from guiderail.guidance import action_question
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.settings import Evaluation, Guidance, Sampling, Training
from guiderail.study import (
    GuiderailError,
    Metric,
    Question,
    Stage,
    Study,
    against_controls,
    curves_figure,
    guidance_stage,
    results_figure,
    train_and_evaluate,
)

if TYPE_CHECKING:
    from guiderail.studies.gymnasium.datasets import Situations

HERE = "guiderail.studies.gymnasium"
MANY = 500  # descriptions, which take a small model some minutes
METRICS = (
    Metric(name="return", meaning="the return of the trained policy, acting alone", primary=True),
    Metric(name="training_return", meaning="the mean height of the learning curve", optional=True),
)


def _modules(config: GymnasiumConfig, words: Words | None = None) -> tuple[str, ...]:
    return tuple(sorted({*config.task.modules, *(words.modules if words else ())}))


def _datasets(config: GymnasiumConfig) -> tuple[Stage, Stage]:
    """The first does not depend on the source of the words, so an edit spares the unguided arm."""
    stage = partial(Stage, kind="dataset", settings=config.sampling, data=config.data)
    environment = stage(
        name="environment", run=f"{HERE}.datasets:environment", imports=_modules(config)
    )
    return environment, stage(
        name="descriptions",
        run=f"{HERE}.datasets:descriptions",
        needs={"environment": environment},
        imports=_modules(config, config.sampling.words),
    )


def _guidance(config: GymnasiumConfig, name: str) -> Stage:
    arm = config.arms_to_run[name]
    advice, asks = config.advice(arm), arm.guide == "model"
    settings = Guidance(
        seeds=config.guidance_seeds(arm),
        actions=tuple(config.actions),
        advice=advice,
        steps=config.steps * len(config.seeds) * asks,
        max_descriptions=config.max_descriptions * asks,
    )

    def foreseen() -> list[Question]:
        if not advice.prompt or isinstance(found := _sampled(config), str):
            return []
        ask = partial(action_question, advice.prompt, advice.instruction, settings.actions)
        return [ask(text) for text in sorted(found.descriptions)]

    return guidance_stage(
        *(config, name, f"{HERE}.guidance:run", settings),
        needs={"descriptions": _datasets(config)[1]}
        | ({"model": _guidance(config, arm.of)} if arm.of else {}),
        files=(advice.prompt,) if advice.prompt and asks else (),
        questions=foreseen,
    )


def _runs(config: GymnasiumConfig, name: str) -> Iterator[Stage]:
    arm, seeds, task = config.arms_to_run[name], config.seeds, config.task
    penalty, stage = config.penalty(arm), partial(Stage, name=name, data=config.data)
    learner = {"steps": config.steps, "network": config.network, "ppo": config.ppo}
    train = stage(
        kind="train",
        run=f"{HERE}.learning:run",
        settings=Training.model_validate(
            learner | {"seeds": seeds, "task": task, "penalty": penalty}
        ),
        needs={"environment": _datasets(config)[0]}
        | ({"guidance": _guidance(config, name)} if penalty else {}),
        files=(penalty.advice.prompt,) if penalty and penalty.advice.prompt else (),
        imports=_modules(config, penalty.advice.words if penalty else None),
        arm=name,
        model=arm.answered_by,
    )
    test = Evaluation(
        seeds=seeds, arm=name, task=task, episodes=config.episodes, greedy=config.greedy
    )
    evaluate = stage(
        kind="evaluate", run=f"{HERE}.evaluation:run", settings=test, imports=_modules(config)
    )
    return train_and_evaluate(config, train, evaluate)


def stages(config: GymnasiumConfig) -> list[Stage]:
    listed = [*_datasets(config), *(s for arm in config.arms_to_run for s in _runs(config, arm))]
    curves = curves_figure(config, "steps", {"return": "return in training"})
    return listed + [
        f for f in (curves, results_figure(config, METRICS[0])) if f.name in config.figures
    ]


def _sampled(config: GymnasiumConfig) -> "Situations | str":
    """What random play meets, or the fault that stopped it."""
    return _sampled_once(config.sampling.model_dump_json())


@cache
def _sampled_once(sampling: str) -> "Situations | str":
    from guiderail.studies.gymnasium.datasets import sample

    try:
        return sample(Sampling.model_validate_json(sampling)).situations
    except GuiderailError as error:
        return str(error)


def check(config: GymnasiumConfig) -> list[str]:
    return [found] if isinstance(found := _sampled(config), str) else []


def warnings(config: GymnasiumConfig) -> list[str]:
    asks = any(arm.guide == "model" for arm in config.arms.values())
    if isinstance(found := _sampled(config), str) or not asks:
        return []
    steps, limit = config.steps * len(config.seeds), config.max_descriptions
    if found.expected(steps) > limit:
        return [f"{found.too_many(steps)}. A run will refuse over `max_descriptions`, {limit:,}"]
    if found.expected(steps) > MANY:
        return [found.too_many(steps)]
    if len(found.descriptions) == 1:
        return ["`describe` gave the same text at every step, so the model's advice cannot vary"]
    return []


def notes(config: GymnasiumConfig) -> list[str]:
    limit = config.max_episode_steps
    return [
        f"The user's own environment, {config.task.name}. Instruction: {config.instruction}",
        f"Budget: {config.steps:,} steps for each of {len(config.seeds)} seeds in every arm. Every "
        f"arm is tested on the same {config.episodes:,} new episodes a seed, with no guide, and "
        f"{'takes its likeliest action' if config.greedy else 'draws its actions'}.",
        "A guided arm is PPO with a penalty of lambda times its divergence from the guide's prior. "
        f"Lambda is {config.strength:g} unless an arm sets its own, and falls to zero over the "
        f"last {config.lambda_decay:.0%} of training. Every prior has a temperature of "
        f"{config.prior.temperature:g} and a floor of {config.prior.floor:g} times its top weight.",
        "All seeds of a model arm share one answer for each description, so intervals cover the "
        "chance in training, and not the choice of words or model. Scrambling permutes each "
        "description's scores, afresh for each seed.",
        f"Fidelity is agreement with the rule {config.rule}, on the steps of random play."
        if config.rule
        else "There is no rule, so there is no scripted arm, and fidelity is unknown.",
        f"Episodes are cut off after {limit:,} steps."
        if limit
        else f"Where there is no time limit, episodes are cut off at {EnvSpec.LONGEST:,} steps.",
    ]


STUDY = Study(
    title="Gymnasium",
    config=GymnasiumConfig,
    metrics=METRICS,
    stages=stages,
    comparisons=partial(against_controls, metrics=METRICS),
    tables=("curves",),
    notes=notes,
    check=check,
    warnings=warnings,
)
