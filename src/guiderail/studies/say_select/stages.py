"""The study: its metrics, its stages, and what the report says of its method."""

from functools import partial

from guiderail.studies.say_select import settings
from guiderail.studies.say_select.config import FIGURES, SaySelectConfig
from guiderail.studies.say_select.guidance.questions import questions
from guiderail.study import (
    Metric,
    Paper,
    Stage,
    Study,
    against_controls,
    figure_stages,
    guidance_stage,
    results_figure,
    train_and_evaluate,
)

HERE = "guiderail.studies.say_select"
TRAIN = f"{HERE}.learning.stage:run"
METRICS = (
    Metric(
        name="score", meaning="reward as a share of the most possible", top=1.0, bounds=(None, 1)
    ),
    Metric(
        name="intuitive",
        meaning="the listener always follows the instruction",
        label="share of seeds that follow the instruction",
        primary=True,
        yes_or_no=True,
    ),
)
PAPER_EPISODES, PAPER_SEEDS = 50_000, 10
PAPER_SETTINGS = {
    "lambda": 0.25,
    "lr": 0.02,
    "epsilon": 0.15,
    "buffer": 1000,
    "batch": 64,
    "test_every": 100,
}


def stages(config: SaySelectConfig) -> list[Stage]:
    listed: list[Stage] = []
    for name, arm in config.arms_to_run.items():
        prior = {} if arm.guide == "none" else {"prior": _guidance(config, name)}
        strength = config.strength if arm.strength is None else arm.strength
        training = settings.Training(
            seeds=config.seeds,
            episodes=config.episodes,
            test_every=config.test_every,
            learner=config.learner,
            strength=strength if prior else 0.0,
            shaping=config.prior if prior else None,
        )
        test = settings.Evaluation(arm=name, seeds=config.seeds)
        listed += train_and_evaluate(
            config,
            Stage(kind="train", name=name, run=TRAIN, settings=training, needs=prior, arm=name),
            Stage(
                kind="evaluate", name=name, run=f"{HERE}.evaluation:run", settings=test, arm=name
            ),
        )
    if "results" in config.figures:
        listed.append(results_figure(config, METRICS[1]))
    return listed + figure_stages(config, f"{HERE}.figures", FIGURES)


def _guidance(config: SaySelectConfig, name: str) -> Stage:
    arm = config.arms_to_run[name]
    function = "twin" if arm.twin else arm.guide
    stage = partial(guidance_stage, config, name, f"{HERE}.guidance.stage:{function}")
    noise, seeds = arm.noise, config.guidance_seeds(arm)
    if arm.guide == "scripted":
        return stage(settings.Scripted(noise=noise, seeds=seeds, weight=config.scripted_weight))
    if arm.of and arm.twin:
        needs = {"model": _guidance(config, arm.of)}
        return stage(settings.Control(twin=arm.twin, seeds=seeds), needs=needs)
    path = arm.file or arm.prompt or config.prompt
    return stage(
        settings.FromFile(noise=noise, seeds=seeds, path=path),
        files=(path,),
        questions=None if arm.file else partial(questions, path),
    )


def paper(config: SaySelectConfig) -> Paper:
    ours = config.model_dump(include={"strength", "test_every"}) | config.learner.model_dump()
    changed = [f"{k} {ours[k]:g} (paper: {v:g})" for k, v in PAPER_SETTINGS.items() if ours[k] != v]
    changed += [
        f"lambda {arm.strength:g} in arm {name}"
        for name, arm in config.arms_to_run.items()
        if arm.guide != "none" and arm.strength not in (None, config.strength)
    ]
    budget = f"{config.episodes:,} episodes for each of {config.seeds_in_words} in every arm"
    if (config.episodes, *config.design.looks) == (PAPER_EPISODES, PAPER_SEEDS):
        budget += ", the same as the paper's"
    else:
        budget += f", where the paper has {PAPER_EPISODES:,} for each of {PAPER_SEEDS}"
    return Paper(
        citation="Hu and Sadigh, Language Instructed Reinforcement Learning for Human-AI "
        "Coordination (ICML 2023)",
        found="With a language model's prior, 10 of 10 seeds learned the code that the instruction "
        "asked for. Without it, they found codes that score as well, and are arbitrary.",
        differences=(
            f"Budget: {budget}.",
            f"Learner: {', '.join(changed) or 'the settings of the paper'}.",
            "The paper's model is GPT-J-6B, with a prompt of its own. Here every guide's prior has "
            f"a temperature of {config.prior.temperature:g} and a floor of {config.prior.floor:g} "
            "times its top weight, which the paper's has not.",
        ),
    )


def notes(_: SaySelectConfig) -> list[str]:
    return [
        "A speaker sees which of five balls pay, and says a number. A listener picks a ball or "
        "quits. Many codes win, and the instruction asks for the natural one.",
        "All seeds of a model arm share one set of five answers, so intervals cover the chance in "
        "training, and not the choice of prompt or model. The scrambled arm permutes them afresh "
        "for each seed, and the blind arm gives their mean for every number.",
        "As in the paper, the prior is part of the listener's policy at evaluation too, and a run "
        "keeps its best-scoring tables, tested on all 25 layouts.",
    ]


STUDY = Study(
    title="Say-Select",
    about="Two players pick balls",
    config=SaySelectConfig,
    metrics=METRICS,
    stages=stages,
    comparisons=partial(against_controls, metrics=METRICS),
    tables=("curves", "policy"),
    notes=notes,
    paper=paper,
    budgets=lambda config: {"": f"{config.episodes:,} episodes"},
)
