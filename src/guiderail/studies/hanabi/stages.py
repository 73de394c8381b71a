"""The study: its metrics, its stages and its comparisons."""

from functools import partial
from typing import Any

from guiderail.studies.hanabi import guide_settings, questions
from guiderail.studies.hanabi.config import FIGURES, HanabiArm, HanabiConfig
from guiderail.studies.hanabi.descriptions import Dataset, describe
from guiderail.studies.hanabi.notes import notes
from guiderail.studies.hanabi.settings import Entrant, Evaluation, Training
from guiderail.studies.hanabi.variants import VARIANTS
from guiderail.study import (
    Comparison,
    Metric,
    Question,
    Stage,
    Study,
    against_controls,
    figure_stages,
)

HERE = "guiderail.studies.hanabi"
METRICS = (
    Metric(
        name="partner_score",
        meaning="the score with a scripted partner who follows the instruction",
        primary=True,
        optional=True,
    ),
    Metric(name="self_play", meaning="the score with a copy of itself"),
    Metric(name="cross_play", meaning="the score with the arm's other seeds", optional=True),
    Metric(name="bomb_outs", meaning="the share of self-play games lost", lower_is_better=True),
    Metric(
        name="instructed_hints", meaning="the share of hints of the kind asked for", optional=True
    ),
    Metric(
        name="hints_followed",
        meaning="the share of such hints answered by playing a touched card",
        optional=True,
    ),
)


def stages(config: HanabiConfig) -> list[Stage]:
    listed = [_dataset(config)]
    learners = dict.fromkeys(arm.learner or config.learner for arm in config.arms_to_run.values())
    starts = {learner: _warm_start(config, learner) for learner in learners}
    listed += [stage for start in starts.values() for stage in start.values()]
    used = [i for i in config.instructions if any(a.instruction == i for a in config.arms.values())]
    entrants = []
    all_runs: dict[str, Stage] = {}
    for name, arm in config.arms_to_run.items():
        prior = {} if arm.guide == "none" else {"prior": _guidance(config, name, arm)}
        learner = arm.learner or config.learner
        changes = {"strength": arm.strength} if arm.strength else {}
        groups = config.seed_groups(name)
        runs = {
            group: _train(config, group, seeds, learner, changes, prior | starts[learner])
            for group, seeds in groups.items()
        }
        # An unguided arm is trained once, and stands as the control under every instruction.
        tasks = [arm.instruction] if arm.instruction else used
        entrant = Entrant(
            arm=name,
            tasks={task: config.instructions[task].rule for task in tasks} or {"none": None},
            runs={seed: group for group, seeds in groups.items() for seed in seeds},
        )
        evaluate = _evaluate(config, name, "arm", config.games, [entrant], runs)
        listed += [*prior.values(), *runs.values(), evaluate]
        entrants.append(entrant)
        all_runs |= runs
    if len(entrants) > 1:
        name = "between_arms"
        listed.append(_evaluate(config, name, name, config.cross_games, entrants, all_runs))
    return listed + figure_stages(config, f"{HERE}.figures", FIGURES)


def _dataset(config: HanabiConfig) -> Stage:
    settings = Dataset(variant=config.variant)
    return Stage(
        kind="dataset", name="descriptions", run=f"{HERE}.descriptions:run", settings=settings
    )


def _warm_start(config: HanabiConfig, learner: str) -> dict[str, Stage]:
    if config.start or not config.warm_start:
        return {}
    known = type(getattr(config, learner)).model_fields
    changes = {key: value for key, value in config.warm_start if key in known and value is not None}
    seeds = (config.warm_start.seed,)
    return {"start": _train(config, f"warm_start_{learner}", seeds, learner, changes, {})}


def _train(
    config: HanabiConfig,
    name: str,
    seeds: tuple[int, ...],
    learner: str,
    changes: dict[str, Any],
    needs: dict[str, Stage],
) -> Stage:
    if "prior" not in needs:  # so that a change to how priors pull retrains no unguided run
        changes = changes | {"strength": (0.0,), "beta": 0.0}
    settings = Training(
        seeds=seeds,
        variant=config.variant,
        network=config.network,
        learner=getattr(config, learner).model_copy(update=changes),
        start=config.start,
        tests=config.tests,
        test_games=config.test_games,
    )
    files = (config.start,) if config.start else ()
    run = f"{HERE}.training:run"
    return Stage(kind="train", name=name, run=run, settings=settings, needs=needs, files=files)


def _evaluate(
    config: HanabiConfig,
    name: str,
    function: str,
    games: int,
    entrants: list[Entrant],
    runs: dict[str, Stage],
) -> Stage:
    settings = Evaluation(variant=config.variant, games=games, entrants=tuple(entrants))
    run = f"{HERE}.evaluation:{function}"
    return Stage(kind="evaluate", name=name, run=run, settings=settings, needs=runs)


def _guidance(config: HanabiConfig, name: str, arm: HanabiArm) -> Stage:
    instruction = config.instructions[arm.instruction or ""]
    stage = partial(Stage, kind="guidance", name=name, arm=name, run=f"{HERE}.guides:{arm.guide}")
    common: dict[str, Any] = {
        "variant": config.variant,
        "rule": instruction.rule,
        "noise": arm.noise,
        "seeds": config.seeds if arm.noise or arm.of else (),
    }
    if arm.of:
        source = _guidance(config, arm.of, config.arms_to_run[arm.of])
        return stage(settings=guide_settings.Guidance(**common), needs={"model": source})
    if arm.file:
        return stage(settings=guide_settings.Imported(path=arm.file, **common), files=(arm.file,))
    if not arm.answered_by:
        return stage(settings=guide_settings.Guidance(**common))
    form = arm.questions or ("compact" if arm.answered_by.embedded else "yes_no")
    prompt = getattr(config.prompts, form)

    def foreseen() -> list[Question]:
        text = questions.read_instruction(instruction.text)
        return questions.questions(form, prompt, text, describe(VARIANTS[config.variant]))

    return stage(
        settings=guide_settings.Asked(
            form=form, prompt=prompt, instruction=instruction.text, **common
        ),
        needs={"descriptions": _dataset(config)},
        files=(prompt, instruction.text),
        model=arm.answered_by,
        questions=foreseen,
    )


def comparisons(config: HanabiConfig) -> list[Comparison]:
    """An arm's controls have its own learner."""
    return against_controls(config, METRICS, like=lambda arm: arm.learner or config.learner)


STUDY = Study(
    title="Hanabi",
    config=HanabiConfig,
    metrics=METRICS,
    stages=stages,
    comparisons=comparisons,
    tables=("curves", "habits", "action_counts", "cross_play"),
    notes=notes,
    commands=f"{HERE}.commands:app",
)
