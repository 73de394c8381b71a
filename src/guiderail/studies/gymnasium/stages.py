"""The study: its metrics, its stages, and what `guiderail check` and the report say of it."""

from functools import cache, partial
from typing import TYPE_CHECKING

from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.questions import question
from guiderail.studies.gymnasium.settings import (
    LONGEST,
    Evaluation,
    Guidance,
    Sampling,
    Training,
    Words,
    module_of,
)
from guiderail.study import (
    GuiderailError,
    Metric,
    Question,
    Stage,
    Study,
    against_controls,
    curves_figure,
    results_figure,
)

if TYPE_CHECKING:
    from guiderail.studies.gymnasium.sample import Situations

HERE = "guiderail.studies.gymnasium"
MANY = 500  # descriptions, which take a small model some minutes
METRICS = (
    Metric(name="return", meaning="the return of the trained policy, acting alone", primary=True),
    Metric(name="training_return", meaning="the mean height of the learning curve", optional=True),
)


def _modules(config: GymnasiumConfig, words: Words | None = None) -> tuple[str, ...]:
    """Gymnasium is always one, since it imports by name whatever an id stands for."""
    names = config.environment, *((words.describe, words.rule or "") if words else ())
    return tuple(sorted({"gymnasium", *(module for name in names for module in module_of(name))}))


def _datasets(config: GymnasiumConfig) -> tuple[Stage, Stage]:
    """The first does not depend on the source of the words, so an edit spares the unguided arm."""
    stage = partial(Stage, kind="dataset", settings=config.sampling, data=config.data)
    environment = stage(
        name="environment", run=f"{HERE}.sample:environment", imports=_modules(config)
    )
    return environment, stage(
        name="descriptions",
        run=f"{HERE}.sample:descriptions",
        needs={"environment": environment},
        imports=_modules(config, config.sampling.words),
    )


def _guidance(config: GymnasiumConfig, name: str) -> Stage:
    arm = config.arms_to_run[name]
    advice, asks = config.advice(arm), arm.guide == "model"
    settings = Guidance(
        seeds=config.seeds if advice.noise else (),
        actions=tuple(config.actions),
        advice=advice,
        steps=config.steps * len(config.seeds) * asks,
        max_descriptions=config.max_descriptions * asks,
    )

    def foreseen() -> list[Question]:
        if not advice.prompt or isinstance(found := _sampled(config), str):
            return []
        ask = partial(question, advice.prompt, advice.instruction, settings.actions)
        return [ask(text) for text in sorted(found.descriptions)]

    return Stage(
        kind="guidance",
        name=name,
        run=f"{HERE}.guides:run",
        settings=settings,
        needs={"descriptions": _datasets(config)[1]}
        | ({"model": _guidance(config, arm.of)} if arm.of else {}),
        files=(advice.prompt,) if advice.prompt and asks else (),
        arm=name,
        model=arm.answered_by if asks else None,
        questions=foreseen,
    )


def stages(config: GymnasiumConfig) -> list[Stage]:
    listed = [*_datasets(config)]
    for name, arm in config.arms_to_run.items():
        pull = config.pull(arm)
        guidance = {"guidance": _guidance(config, name)} if pull else {}
        listed += guidance.values()
        for group, seeds in config.seed_groups(name).items():
            train = Stage(
                kind="train",
                name=group,
                run=f"{HERE}.training:run",
                settings=Training(
                    seeds=seeds,
                    task=config.task,
                    steps=config.steps,
                    network=config.network,
                    ppo=config.ppo,
                    pull=pull,
                ),
                needs={"environment": listed[0]} | guidance,
                files=(pull.advice.prompt,) if pull and pull.advice.prompt else (),
                data=config.data,
                imports=_modules(config, pull.advice.words if pull else None),
                arm=name,
                model=arm.answered_by,
            )
            test = Evaluation(
                seeds=seeds,
                arm=name,
                task=config.task,
                episodes=config.episodes,
                greedy=config.greedy,
            )
            evaluate = Stage(
                kind="evaluate",
                name=group,
                run=f"{HERE}.evaluation:run",
                settings=test,
                needs={"train": train},
                data=config.data,
                imports=_modules(config),
            )
            listed += [train, evaluate]
    curves = curves_figure(config, "steps", {"return": "return in training"})
    return listed + [
        f for f in (curves, results_figure(config, METRICS[0])) if f.name in config.figures
    ]


def _sampled(config: GymnasiumConfig) -> "Situations | str":
    """What random play meets, or the fault that stopped it."""
    return _sampled_once(config.sampling.model_dump_json())


@cache
def _sampled_once(sampling: str) -> "Situations | str":
    from guiderail.studies.gymnasium.sample import sample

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
        f"The user's own environment, {config.environment}. Instruction: {config.instruction}",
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
        else f"Where the environment has no time limit, episodes are cut off at {LONGEST:,} steps.",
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
